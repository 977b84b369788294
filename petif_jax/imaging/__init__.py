"""Finding the heart and other organs in a dynamic image, and cropping it for the networks."""
