import pytest

from core.errors import UnreadableError
from core.training.manifest import read_manifest
from core.training.patients import canonical


def read(folder, text):
    (folder / "manifest.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_manifest(folder)


@pytest.mark.parametrize(
    "text",
    [
        "image,label,patient,x,y,z\nct/é.nii,benign,p1,-1.5,2,3\n",
        "\ufeffImage;Label;Patient;X;Y;Z\r\n;;;;;\r\nct\\é.nii;Benign;p1;-1,5;2;3\r\n\r\n",
        "Cases, 26\n\npatient\t image \tlabel\tx\ty\tz\t\np1\tct/é.nii\tBENIGN \t−1.5\t2\t3\t\n",
    ],
)
def test_a_spreadsheets_manifest_reads_like_a_clean_one(tmp_path, text):
    [row] = read(tmp_path, text)
    assert row.path("image") == tmp_path / "ct" / "é.nii"
    assert row.choice("label", ("benign", "malignant")) == 0
    assert (row.text("patient"), row.point_mm) == ("p1", (-1.5, 2, 3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "columns image and patient"),
        ("image,label\na,b\n", "columns image and patient"),
        ("image,patient\na,p\nb,\n", "line 3: no patient"),
        ("image,patient,x\na,p,1,5\n", "line 2: more cells"),
        ("image,patient,Image\na,p,b\n", "image appears twice"),
        ('image,patient,note\na,p,\nb,q,"5 mm\nc,r,\n', "after line 2, a quotation mark"),
        ("image;patient\na;1,23457E+11\n", "line 2: a spreadsheet has rounded"),
        ("image,patient\né,p\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_faulty_manifest_names_its_fault(tmp_path, text, message):
    with pytest.raises(UnreadableError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(("cells", "message"), [("1,2,", "no z"), ("1,nan,3", "y is 'nan'")])
def test_a_partial_place_is_not_taken_for_the_centre(tmp_path, cells, message):
    [row] = read(tmp_path, f"image,patient,x,y,z\na,p,{cells}\n")
    with pytest.raises(UnreadableError, match=message):
        _ = row.point_mm


def test_paths_are_found_as_windows_would_find_them(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "a.png").touch()
    (tmp_path / "Manifest.CSV").write_text("image,patient\n.\\Images\\A.PNG,p\nC:\\a.png,p\n")
    found, elsewhere = read_manifest(tmp_path)
    assert found.path("image").samefile(tmp_path / "images" / "a.png")
    with pytest.raises(UnreadableError, match=r"line 3: .* on a Windows computer"):
        elsewhere.path("image")


def test_a_patient_is_the_same_after_a_spreadsheet():
    assert canonical("007") == canonical(" 7") != canonical("70")
    assert canonical("Anna\u00a0B") == canonical("ANNAB")
