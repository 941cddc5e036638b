"""The calls that the existing suite makes become the search's first cases, and nothing private goes with them."""

import pytest

from harness import show
from harness.worker import Worker
from testcraft_runtime.plugin import carving

SHOP = """
    import dataclasses, enum

    class Size(enum.Enum):
        SMALL = 1

    @dataclasses.dataclass
    class Item:
        code: str
        size: Size

    class Cart:
        def __init__(self, owner):
            self.owner, self.items = owner, []

        def add(self, item, count=1):
            self.items += [item] * count

    def normalise(text, separator="-"):
        return text.replace(separator, "")

    def sign_in(user, password):
        return user == password
"""
TESTS = """
    import os, pathlib, pytest, shop

    @pytest.fixture(params=["mug"])
    def item(request):
        return shop.Item(request.param.upper() + "-7", shop.Size.SMALL)

    def test_cart(item):
        cart = getattr(shop, "Cart")("ada")
        cart.add(item, 2 + 1)

    def test_text():
        shop.normalise("-".join(["red", "green"]))

    class Client:
        def post(self, path, **kwargs): ...
        def invoke(self, program, args): ...

    def test_requests():
        Client().post("/", data={"code": "mug".upper(), "token": "red", "key": os.environ["SHOP_REGION"]})
        Client().invoke(None, ["add", "--quiet", "--due-by", "next week"])

    def test_private():
        shop.sign_in("ada", "open sesame")
        shop.normalise(os.environ["SHOP_REGION"])
        key = (pathlib.Path.home() / "key").read_text()
        pathlib.Path("log.txt").write_text(key)
        shop.normalise(key)
"""


@pytest.fixture(scope="module")
def scratch(new_scratch):
    scratch = new_scratch({"shop.py": SHOP, "test_shop.py": TESTS})
    (scratch.home / "key").write_text("a1b2c3d4e5")
    job_file = scratch.write_job(task="carve", measured=["shop.py"])
    assert scratch.start(job_file, {"SHOP_REGION": "green-red-ada"}).wait() == 0
    return scratch


def test_calls_are_spelled_by_what_built_their_arguments_and_without_private_values(scratch):
    assert carving.scripts_for(scratch.project().job, str(scratch.copy / "shop.py")) == [
        "subject = Item(code='MUG-7', size=Size.SMALL)",
        "subject = Cart(owner='ada')\nsubject.add(item=Item(code='MUG-7', size=Size.SMALL), count=3)",
        "normalise(text='red-green', separator='-')",
        "sign_in(user='ada')",
    ]


def test_the_fields_of_requests_and_the_options_of_commands_are_kept_by_name(scratch):
    assert carving.inputs_of_suite(scratch.project().job) == {"code": ["MUG"], "due_by": ["next week"]}


def test_recorded_calls_are_seeds(scratch):
    worker = Worker(scratch, "shop", {})
    names = [operation["name"] for operation in worker.catalog["operations"]]
    worker.close()

    def spelled(value):
        if "call" not in value:
            return show.value(value)
        return f"{names[value['call']['op']]}({', '.join(spelled(each) for _, each in value['call']['args'])})"

    seeds = ["; ".join(spelled(step["action"]) for step in seed["steps"]) for seed in worker.catalog["seeds"]]
    assert "Cart('ada'); Cart.add(Item('MUG-7', Size.SMALL), 3)" in seeds
    assert "normalise('red-green')" in seeds
