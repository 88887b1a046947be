"""Writes api.md from the source: `python docs/make_api.py`."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
TITLES = {
    "training": "Training",
    "losses": "Losses and measures",
    "augment": "Augmentation",
    "graph": "Graphs",
    "solvers": "Solvers",
    "estimators": "In `sslax.estimators`",
}
INTERNAL = {
    "__init__",
    "__reduce__",
    "_on_examples",
    "build",
    "output",
    "outputs",
    "require",
    "pack",
}
INTRODUCTION = """# API reference

These names are the public interface. `help(sslax.NAME)` gives each one's shapes, arguments and
source. Losses and augmentations work under `jit`, `vmap` and `pmap`; the
[graph](graphs.md#functions) and [solver](solvers.md#the-pure-functions) pages say which of theirs
do. Estimators have scikit-learn's `fit`, `predict` and `get_params`, and the graph ones
share [more options](graphs.md#estimators).
"""


def row(node: ast.ClassDef | ast.FunctionDef, owner: str = "") -> str:
    takers = [node, *(each for each in node.body if getattr(each, "name", "") == "__init__")]
    if isinstance(taker := takers[-1], ast.FunctionDef):
        for argument in ast.walk(taker.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        taker.args.args = [each for each in taker.args.args if each.arg not in ("self", "cls")]
        listed = ast.unparse(taker.args)
    else:
        fields = [each for each in node.body if isinstance(each, ast.AnnAssign)]
        listed = ", ".join(
            each.target.id + (f"={ast.unparse(each.value)}" if each.value else "")
            for each in fields
        ).replace(" _,", " *,")
    call = f"({listed})" if listed or isinstance(node, ast.FunctionDef) else ""
    about = " ".join(ast.get_docstring(node).split("\n\n")[0].split()).replace("|", r"\|")
    return f"| `{owner}{node.name}{call}` | {about} |\n"


def page() -> str:
    tables = dict.fromkeys(TITLES, "")
    for stub in (ROOT / "sslax/__init__.pyi", ROOT / "sslax/estimators/__init__.pyi"):
        for line in ast.parse(stub.read_text("utf-8")).body:
            if not (isinstance(line, ast.ImportFrom) and line.module):
                continue
            file = stub.parent.joinpath(*line.module.split(".")).with_suffix(".py")
            nodes = {getattr(n, "name", ""): n for n in ast.parse(file.read_text("utf-8")).body}
            node = nodes[line.names[0].name]
            tables[file.parent.name] += row(node)
            for method in node.body if node.name in ("Trained", "Graph") else ():
                if isinstance(method, ast.FunctionDef) and method.name not in INTERNAL:
                    tables[file.parent.name] += row(method, f"{node.name}.")
    header = "| Name | What it does |\n|---|---|\n"
    return INTRODUCTION + "".join(f"\n## {TITLES[key]}\n\n{header}{tables[key]}" for key in TITLES)


if __name__ == "__main__":
    (ROOT / "docs/api.md").write_text(page(), "utf-8")
