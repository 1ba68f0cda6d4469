import polars as pl
import pytest

from medalist.competition.options import Options
from medalist.competition.reading import read_competition


def read_labels(tmp_path, labels, encoding="utf-8"):
    rows = pl.DataFrame({"x": [row / 7 for row in range(len(labels))], "y": labels})
    (tmp_path / "train.csv").write_bytes(rows.write_csv().encode(encoding))
    return read_competition(tmp_path / "train.csv", Options(target=("y",)), tmp_path).task.heads[0].classes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["Loë Tîsö-Façménö", "Feë Düdî-Fuçsôlä", "蹦哭缆跨", "🙂🙂🙂✅"])
def test_odd_names_are_never_taken_for_a_legacy_encoding(tmp_path, name, encoding):
    assert name in read_labels(tmp_path, [name, "plain"] * 20, encoding)


def test_a_label_typed_in_another_case_or_width_is_the_same_label(tmp_path):
    assert read_labels(tmp_path, ["High", "low"] * 20 + ["HIGH", "ｌｏｗ", "low."]) == ("low", "High")


def test_single_letters_keep_their_case(tmp_path):
    assert read_labels(tmp_path, ["A", "a", "b"] * 20) == ("A", "a", "b")
