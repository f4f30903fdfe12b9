"""The records of a path are immutable values that validate what they are given."""

import pickle
import subprocess
import sys
from collections.abc import Sequence

import pytest

from barrierlab.errors import BadInput
from barrierlab.path import steps as ops
from barrierlab.path.parts import Entry, Ref
from barrierlab.path.records import Model
from barrierlab.spec.tables import Stage
from tests.support import path_of

FILL = 'steps = [{ op = "fill_buffer", dst = "a" }]\nbuffers.a.size = 4'


def test_a_record_takes_what_a_file_may_say():
    step = ops.Dispatch(storage="a", groups=2)
    assert (step.storage, step.groups, step.uniform) == ((Ref(name="a"),), (2,), ())
    assert Entry(src_stage="copy").src_stage is Stage.COPY
    assert step.id != ops.Dispatch().id


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "required"),
        ({"name": ""}, "at least 1 character"),
        ({"name": "a", "offset": -1}, "greater than or equal to 0"),
        ({"name": "a", "sise": 4}, "unknown key 'sise'"),
    ],
)
def test_a_record_refuses_wrong_fields(fields, cause):
    with pytest.raises(ValueError, match=cause):
        Ref(**fields)


def test_a_record_cannot_be_changed():
    ref = Ref(name="a")
    with pytest.raises(AttributeError, match="immutable"):
        ref.name = "b"
    with pytest.raises(AttributeError, match="immutable"):
        del ref.name
    assert (ref.but(name="b").name, ref.name) == ("b", "a")


def test_equal_records_hash_alike_however_they_were_made():
    made = {Ref(name="a", size=4), Ref(size=4, name="a"), Ref(name="b").but(size=4, name="a")}
    assert made == {pickle.loads(pickle.dumps(Ref(name="a", size=4)))}


def test_a_path_is_pickled_without_what_was_looked_up_in_it():
    path = path_of(FILL)
    path.places()
    data = pickle.dumps(path)
    assert b"StepIndex" not in data
    assert pickle.loads(data) == path
    assert pickle.loads(data).places() == path.places()


def test_a_field_of_a_type_that_cannot_be_validated_is_refused():
    class Listed(Model):
        items: Sequence[int] = ()

    with pytest.raises(TypeError, match="cannot be of type"):
        Listed()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            '{ op = "draw", blend = 5 }',
            "step 1, blend: expected true, false or the names of colour attachments, not 5.",
        ),
        (
            '{ op = "begin_render_pass", dependencies = { src = "extern", dst = 0 } }',
            'step 1, dependencies[1].src: expected "external", or the number of a subpass from 0 to 63, '
            "not 'extern'.",
        ),
    ],
)
def test_a_key_of_several_types_gets_one_message(step, message):
    with pytest.raises(BadInput) as raised:
        path_of(f"steps = [{step}]")
    assert str(raised.value) == f"text:2: {message}"


def test_judging_a_path_does_not_import_pydantic_itself():
    program = "import barrierlab, sys; barrierlab.check('ok'); print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
