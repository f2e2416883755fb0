from jfrtool.formats.jfr.metadata import Metadata


def test_a_field_of_an_undeclared_type_keeps_its_id():
    field = "field", {"name": "owner", "class": "77"}, []
    classes = [("class", {"id": "20", "name": "app.Thing"}, [field])]
    tree = "root", {}, [("metadata", {}, classes), ("region", {}, [])]
    assert Metadata.from_tree(tree).to_tree() == tree
