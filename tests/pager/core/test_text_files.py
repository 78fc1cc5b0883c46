import pytest

from pager.core.errors import UserError
from pager.core.models import Models
from pager.home.config import read_config

CONFIG = '# café\npreset = "frugal"\n'
PRICES = (
    '# café\n[[models]]\nnames = ["mine"]\nprices = { input = 7, output = 2, write_5m = 3, write_1h = 4, read = 5 }\n'
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "file.toml"
    path.write_text(CONFIG, encoding, newline=newline)
    assert read_config(path).preset == "frugal"
    path.write_text(PRICES, encoding, newline=newline)
    assert Models(path)["mine"].prices.input == 7


@pytest.mark.parametrize(("text", "read"), [(CONFIG, read_config), (PRICES, Models)])
def test_another_encoding_gets_its_cause_and_remedy(tmp_path, text, read):
    path = tmp_path / "file.toml"
    path.write_text(text, "cp1252")
    with pytest.raises(UserError, match=r"file\.toml is not in UTF-8 or UTF-16\. Save it as UTF-8"):
        read(path)
