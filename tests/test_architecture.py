import ast
import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "petif_jax"
LAYERS = [
    (
        "arrays",
        "calibration",
        "compute",
        "errors",
        "findings",
        "frames",
        "lost_frames",
        "organs",
        "pretrained",
        "programs",
        "scan",
        "species",
        "tracer",
        "__init__",
    ),
    ("kinetics", "metrics"),
    ("mcif", "nets", "imaging"),
    ("simulate",),
    ("io",),
    ("training",),
    ("quantify",),
    ("cohort",),
    ("report",),
    ("pipeline",),
    ("cli",),
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names} | {"__version__": 0}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in PACKAGE.rglob("*.py")
        for name in imported(path)
        if name.startswith("experiments")
        or (
            name.startswith("petif_jax.")
            and LEVEL[name.split(".")[1]] > LEVEL[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        )
    ]
    assert not upward


def test_only_the_command_line_spells_flags():
    sources = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".html")]
    flag = re.compile(r"""(?<!var\()(?<=[ "'(])--[a-z{][\w}]++(?!:)""")
    below = [path for path in sources if path.relative_to(PACKAGE).parts[0] != "cli"]
    assert not [path.name for path in below if flag.search(path.read_text(encoding="utf-8"))]
