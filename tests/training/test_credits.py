import io
import json

import pytest

from mvrag.common import MVRAGError
from mvrag.common.text import write_csv
from mvrag.training.credits import COLUMNS, CREDITS, read_credits


def test_credits_stay_text_in_a_spreadsheet(tmp_path):
    row = {"kind": "object", "id": "1", "title": "=1+1", "author": "a;@b", "licence": "by", "url": ""}
    (tmp_path / CREDITS).write_text(json.dumps(row))
    text = io.StringIO()
    write_csv(read_credits(tmp_path), text, COLUMNS)
    assert text.getvalue().splitlines()[1] == '"object","1","\'=1+1","a;\'@b","by",""'
    (tmp_path / CREDITS).write_text('{"kind": ')
    with pytest.raises(MVRAGError, match="damaged"):
        read_credits(tmp_path)
