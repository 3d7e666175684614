"""Track tables, sensor maps and palates as people type them and spreadsheets save them."""

import numpy as np
import pytest
import scipy.io

from pyaai.errors import InputError
from pyaai.formats.ema import EmaReadOptions, read_track, write_track
from pyaai.formats.palate import read_palate, write_palate
from pyaai.formats.sensor_map import read_sensor_map
from pyaai.formats.track import Track


@pytest.fixture
def write_file(tmp_path):
    def save(text):
        (tmp_path / "typed").write_bytes(text.encode())
        return tmp_path / "typed"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "time_s,jaw_x,jaw_z\n0,1.5,\n0.01,-2,3\n",
        "\ufeffTime (s);Jaw X (mm);JAW_Z\r\n0;1,5;#N/A\r\n;;\r\n0,01;−2;3\r\n",
        "Session 3, take 2\n\ntime_s\tjaw_x\tjaw_z\n0\t1.5\t\n0.01\t-2\t3",
        "jaw_z\tjaw_x\ttime_ms\n\t1.5\t0\n3\t-2\t10\n",
        '"","time_s","jaw_x","jaw_z"\n"1",0,"1.5",NA\n"2",1e-2,-2,3\n',
        'time_s,jaw_x,jaw_z,,\r0,"1,5",,,\r"0,01",-2,3,,\r',
        "# remark\n  t   jaw_x  jaw_z\n  0     1.5    NaN\n0.01     -2      3\n",
        "# time_s,jaw_x,jaw_z\n0,1.5,nan\n# 1,2,3\n0.01,-2,3\n",
        "time_s\tphone\tjaw_x\tjaw_z\n(s)\t\t(mm)\t(mm)\n0\ta, b\t1.5\t\n0.01\t\t-2\t3\n",
        "t,jaw_x [cm],jaw_z_cm\ns,-,-\n0,0.15,\n0.01,-0.2,0.3\n\x1a",
        '"time" "jaw_x" "jaw_z"\n"1" 0 1.5 NA\n"2" 0.01 -2 3\n',
        "time\tjaw_x\tjaw_z\n7\t0\t1.5\tNA\n12\t0.01\t-2\t3\n",
        '"time";"jaw_x";"jaw_z"\n"first";0;1,5;NA\n"second";0,01;-2;3\n',
        '"time" "phone" "jaw_x" "jaw_z"\n"1" 0 "a" 1.5 NA\n"2" 0.01 "t" -2 3\n',
        '"","time","jaw_x","jaw_z"\n"4",0,1.5,NA\n"9",0.01,-2,3\n',
        "Time,jaw_x,jaw_z\n0 sec,1.5,NaN\n0.01 sec,-2,3\n",
        "Time\tjaw_x\tjaw_z\n0 ms\t0.15 cm\tNaN mm\n10 ms\t-0.2 cm\t3mm\n",
        "Time,jaw_x,jaw_z\n00:00:00.000,1.5,\n00:00:00.010,-2,3\n",
        "Time,jaw_x,jaw_z\nms,cm,m\n0,0.15,\n10,-0.2,0.003\n",
        "Time,phone,jaw_x,jaw_z,angle\n[ms],,[mm],[mm],[deg]\n0,a,1.5,,9\n10,t,-2,3,9\n",
        "time\tjaw_x\tjaw_z\n0\t1.5\t--undefined--\n0.01\t-2\t3\n",
        "time,jaw_x,jaw_z\n0,1.5,?\n0.01,-2,3\n",
        "sep=|\ntime_s | jaw_x | jaw_z\n0 | 1.5 | -\ntime_s | jaw_x | jaw_z\n.01 | -2 | +3\n",
    ],
)
def test_table_variants_give_the_same_track(write_file, text):
    track = read_track(write_file(text)).select(["jaw_x", "jaw_z"])
    np.testing.assert_array_equal(track.to_matrix(), [[0, 1.5, np.nan], [0.01, -2, 3]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_s,a\n0,1\n1,2,3\n", "line 3: the row has 3 cells"),
        ("time_s,a,b\n0,1,2\n1,2", "line 3: the row has 2 cells"),
        ("time_s,a\n0,one\n1,2\n", "line 2: 'one' is not a number"),
        ("time_s,a\n#DIV/0!,1\n1,2\n", "line 2: '#DIV/0!' is not a number"),
        ("time_s,a\nms,mm\n1,2\n", "time_s has conflicting units: s, ms"),
        ("time,jaw_x\ns,inch\n1,2\n", "jaw_x has the unit 'inch'"),
        ("time,jaw_x\n1 mm,2\n", "time has the unit 'mm'"),
        ("time_s,a\n0,1 mm\n1,2 cm\n", "line 3: a column mixes the units mm and cm"),
        ("time_s,a\n0,1 in\n1,2 in\n", "line 2: '1 in' is not a number"),
        ("time a b\nms cm\n1 2 3\n", "the row of units has 2 cells, not 3"),
        ("time_s,a\n0.5,1,2\n1.5,2,3\n", "line 2: the row has 3 cells"),
        ("time_s,a\n1,1\n0,2\n", "line 3: the time is missing or not after"),
        ("time_s,a\n0,1\n,2\n", "line 3: the time is missing"),
        ("time_s;a\n0;1,234\n1;2\n", "line 2: the comma in 1,234"),
        ("time_s;a\n0;1,5\n1;2.5\n", "line 2: 1,5 has a comma"),
        ("time_s,a,a\n0,1,2\n", "more than one channel named a"),
        ("time_s,,a\n0,1,2\n", "column 2 has no name"),
        ("jaw_x,jaw_z\n1,2\n", "--rate"),
        ("time_s,a\n", "no row of numbers"),
    ],
)
def test_ambiguous_table_is_rejected(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_track(write_file(text))


def test_rate_replaces_the_time_column(write_file):
    track = read_track(write_file("LA,LP\n1,2\n3,4\n"), EmaReadOptions(rate=50))
    assert (track.channels, list(track.times)) == (("LA", "LP"), [0, 0.02])


def test_name_does_not_become_a_formula(tmp_path):
    write_track(tmp_path / "a.csv", Track(np.zeros(1), np.ones((1, 1)), ("=SUM(1,2)",)), "csv")
    assert (tmp_path / "a.csv").read_text() == 'time_s,"\'=SUM(1,2)"\n0.000000,1\n'
    assert read_track(tmp_path / "a.csv").channels == ("=SUM(1,2)",)


@pytest.mark.parametrize(
    "text",
    [
        "7 tongue_tip\n1 ref_nose\n",
        "\ufeffSensors of the March session\r\nSocket;Name\r\n7;Tongue Tip;\r\n;\r\n1;REF_NOSE\r\n",
        "March session\nsocket,sensor,notes\n7,tongue_tip,glued twice\n1,ref_nose,\n",
        'tongue_tip = "7"  # glued twice\nref_nose: 1',
        "socket,name\n7.0,tongue_tip\n2,unused\n3,unused\n4,\n5,-\n1E+00,ref_nose\n",
        "7\ttongue-tip\n1 -> ref nose\n7 tongue tip\n",
    ],
)
def test_sensor_map_variants_give_the_same_mapping(write_file, text):
    assert read_sensor_map(write_file(text)) == {"7": "tongue_tip", "1": "ref_nose"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7 jaw\nCh07 velum\n", ":2: Ch07 is already mapped to jaw"),
        ("7 jaw\n8 jaw\n", ":2: two sensors are named jaw"),
        ("7 tounge_tip\n", ":1: tounge_tip looks like a misspelling of tongue_tip"),
        ("7\njaw\n", ":2: expected a socket and a name"),
        ("7 jaw loose\n", ":1: expected a socket and a name"),
        ("7 <b>jaw</b>\n", ":1: the name .* may contain only"),
        ("socket,name\n", "maps no sensor"),
    ],
)
def test_invalid_sensor_map_is_rejected(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_sensor_map(write_file(text))


def test_spreadsheet_error_is_not_a_comment(write_file):
    assert read_sensor_map(write_file("#DIV/0!,jaw\n7,velum # loose\n")) == {
        "#DIV/0!": "jaw",
        "7": "velum",
    }


def test_map_that_names_an_absent_sensor(write_file):
    with pytest.raises(InputError, match="names 9, but the file has ch1"):
        read_track(write_file("time_s,ch1_x\n0,1\n"), EmaReadOptions(sensors={"9": "jaw"}))


POINTS = [[-5, 1.5], [-40, 12]]


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n-5,0,1.5\n-40,0,12\n",
        "Palate of F1\nZ (mm);X (mm)\n1,5;-5\n;-9\n12;-40\n",
        "-5 1.5\n-40 12\n",
        "x (cm),z\n,cm\n-0.5,0.15\n-4,1.2\n",
        "time_s,probe_x,probe_y,probe_z\n0,-5,0,1.5\n1,-40,0,12\n",
    ],
)
def test_palate_variants_give_the_same_points(write_file, text):
    np.testing.assert_array_equal(read_palate(write_file(text)), POINTS)


def test_palate_round_trips_from_matlab_through_csv(tmp_path):
    scipy.io.savemat(tmp_path / "p.mat", {"F01_palate": np.insert(POINTS, 1, 7, axis=1)})
    write_palate(tmp_path / "p.csv", read_palate(tmp_path / "p.mat"))
    np.testing.assert_array_equal(read_palate(tmp_path / "p.csv"), POINTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [("x,y\n-5,1\n-40,9\n", "named z"), ("-0.5 1\n-4 1\n", "in mm"), ("1 2 3 4\n", "4 columns")],
)
def test_invalid_palate_is_rejected(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_palate(write_file(text))
