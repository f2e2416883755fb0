import jfrtool


def test_a_profile_shows_as_a_working_page_that_cannot_reach_the_notebook(visit, shop, tmp_path):
    notebook = tmp_path / "notebook.html"
    cell = jfrtool.open(shop).profile("cpu")._repr_html_()
    notebook.write_text(f'<!doctype html><meta charset="utf-8">{cell}', encoding="utf-8")
    reader = visit(notebook, frame="iframe")
    assert reader.tab.evaluate("document.activeElement.localName") == "body"
    reader.zoom(2, 0.9)
    reader["#clear-zoom"].wait_for()
    reader.press("ArrowDown")
    reader["#current-name:text('Db.query')"].wait_for()
    assert reader.text("#current-figures").startswith("Total 30 samples (30.00%)")
    assert reader["body"].evaluate("() => origin") == "null"
    assert reader.tab.url == notebook.as_uri()


def test_quotes_and_references_in_names_survive_the_frame(visit, as_file, tmp_path):
    name = '"></iframe>&lt'
    notebook = tmp_path / "notebook.html"
    notebook.write_bytes(jfrtool.open(as_file(f"{name} 1\n")).profile()._repr_html_().encode())
    reader = visit(notebook, frame="iframe")
    reader.click("Functions")
    assert reader.text("#current-name") == name
