import ast
from pathlib import Path

import mvrag
import mvrag_model


def class_names(package):
    trees = (ast.parse(file.read_bytes()) for file in Path(package.__file__).parent.rglob("*.py"))
    return {node.name.lstrip("_") for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}


def test_no_class_of_the_model_shares_its_name_with_one_of_the_library():
    ours = class_names(mvrag_model)
    assert "MVRAGPipeline" in ours and not ours & class_names(mvrag)
