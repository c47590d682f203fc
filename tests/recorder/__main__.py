"""python3 tests/recorder ARGS"""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python puts this folder on the path, but the package is found from its parent.
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    sys.dont_write_bytecode = True
    from recorder.cli import main

    sys.exit(main())
