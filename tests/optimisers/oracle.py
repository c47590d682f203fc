"""The whole of compilers/test_oracle.py: tests/run.sh -rP tests/optimisers/oracle.py"""

from pathlib import Path

import pytest
from compilers.test_oracle import check_reading
from compilers.trials import COMPILERS, LINKS, Trial, features

NAMELESS = [("gcc-12", "lto")]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_gallery(
    compiler: str, link: str, tmp_path: Path, request: pytest.FixtureRequest
) -> None:
    if (compiler, link) in NAMELESS:
        reason = "with -flto it looks for inlined closures under names that DWARF does not have"
        request.applymarker(pytest.mark.xfail(strict=True, reason=reason))
    check_reading(Trial(features(), compiler, link), tmp_path)
