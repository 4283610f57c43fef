import ast
from collections import Counter

from mvrag.common.layout import PROJECT_ROOT


def test_no_two_classes_share_a_name():
    files = [file for package in ("mvrag", "mvrag_model", "assets") for file in (PROJECT_ROOT / package).rglob("*.py")]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_bytes())))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert names["MVRAGPipeline"] == 1 and [name for name, count in names.items() if count > 1] == []
