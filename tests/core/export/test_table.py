from core.export.table import write_table


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    write_table(tmp_path / "t.csv", ["a", "b", "c"], [["=1+1", -2.5, None]])
    assert (tmp_path / "t.csv").read_text().splitlines() == ["a,b,c", "'=1+1,-2.5,"]
