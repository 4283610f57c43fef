"""The part of `mvrag doctor` that needs only mvrag_model."""

import argparse
import sys
from itertools import chain

from mvrag_model.checkup.findings import report
from mvrag_model.checkup.hardware import hardware
from mvrag_model.checkup.speed import speed
from mvrag_model.errors import MVRAGError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", action="store_true", help="also time generation and training")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_args()
    try:
        sys.exit(not report(chain(hardware(), speed() if options.benchmark else ()), options.json))
    except MVRAGError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
