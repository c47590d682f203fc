"""The whole of compilers/test_oracle.py: tests/run.sh -rP tests/optimisers/oracle.py"""

from pathlib import Path

import pytest
from compilers.test_oracle import check_reading
from compilers.trials import COMPILERS, LINKS, Trial, features


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_gallery(compiler: str, link: str, tmp_path: Path) -> None:
    check_reading(Trial(features(), compiler, link), tmp_path)
