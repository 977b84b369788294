"""Makes every check and timing on a GPU, and prints the table for docs/speed.md: python -m experiments.gpu

Each path's answer is checked against a peer's. With no GPU it runs on the CPU at a small size.
"""

from absl import app, flags

from experiments.timing import in_new_process, print_table

_TARGETS = {
    "batch": "20x",
    "warping": "30x at length 20",
    "networks": "2x for FC-DLIF",
    "mcif": "",
    "maps": "",
}
_PATHS = flags.DEFINE_multi_enum("path", list(_TARGETS), list(_TARGETS), "Only these.")


def _backend() -> str:
    import jax

    return jax.default_backend()


def main(_: list[str]) -> int:
    is_gpu = in_new_process(_backend) != "cpu"
    print("Targets:", "; ".join(f"{path} {target}" for path, target in _TARGETS.items() if target))
    if not is_gpu:
        print("There is no GPU, so its figures are not measured. This only tries the command.")
    return print_table(_PATHS.value, ["large" if is_gpu else "small"], seconds=0.5 * is_gpu)


if __name__ == "__main__":
    app.run(main)
