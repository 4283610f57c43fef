"""What every layer uses."""

from mvrag.common.errors import Failed, MVRAGError, Rejected
from mvrag.common.seeds import bytes_digest, digest, file_digest, fraction_for, seed_for
from mvrag.common.text import concept_key, fold, one_line, read_text, shown_name, words_of
