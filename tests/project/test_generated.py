"""Files that scripts write are up to date."""

from barrierlab.lowering.shaders.compiler import SHIPPED_SPIRV
from barrierlab.spec.meanings import meaning
from barrierlab.spec.names import members
from barrierlab.spec.tables import Access, Layout, Stage
from tools import compile_shaders, generate_declarations, generate_layer, generate_spec


def test_the_spec_tables_are_the_registrys():
    assert generate_spec.generate() == generate_spec.TARGET.read_text(), "run tools/generate_spec.py"


def test_the_device_tables_and_missing_declarations_are_the_registrys():
    remedy = "run tools/generate_declarations.py"
    assert generate_declarations.tables() == generate_declarations.TABLES.read_text(), remedy
    assert generate_declarations.header() == generate_declarations.HEADER.read_text(), remedy


def test_the_shipped_spirv_is_what_the_presets_need():
    shipped = {file.name for file in SHIPPED_SPIRV.iterdir()}
    assert shipped == set(compile_shaders.needed()), "run tools/compile_shaders.py"


def test_every_name_has_a_meaning():
    for member in (*members(Stage), *members(Access), *Layout):
        assert meaning(member).endswith(".")


def test_the_capture_layer_is_the_registrys():
    assert generate_layer.generate() == generate_layer.TARGET.read_text(), "run tools/generate_layer.py"
