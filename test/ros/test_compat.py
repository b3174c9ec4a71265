import ast
from pathlib import Path

import sdrn_memory.ros

FOLDER = Path(sdrn_memory.ros.__file__).parent


def private_names(path):
    """Private modules that it imports, and private attributes that it has not made itself."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    attributes = [each for each in nodes if isinstance(each, ast.Attribute)]
    own = {each.attr for each in attributes if isinstance(each.ctx, ast.Store)}
    own |= {each.name for each in nodes if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)}
    used = {each.attr for each in attributes if each.attr[0] == "_" and each.attr[-1] != "_"}
    modules = {each.module or "" for each in nodes if isinstance(each, ast.ImportFrom)}
    return (used - own - {"_exit"}) | {
        name for name in modules if name.startswith(("rclpy.impl", "rclpy._"))
    }


def test_only_compat_reaches_into_rclpy():
    found = {path.name: names for path in FOLDER.rglob("*.py") if (names := private_names(path))}

    assert list(found) == ["compat.py"], found
