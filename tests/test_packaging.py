import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_setup_cfg_lists_every_package():
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = {".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("keras_incnn/**/*.py")}
    assert set(setup["options"]["packages"].split()) == folders | {"keras_incnn._zoo"}


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, keras_incnn; print({'keras', 'pandas', 'sklearn', 'tensorflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
