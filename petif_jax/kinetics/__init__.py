"""Blood and tissue models, Patlak, and the least-squares solver."""
