import jfrtool
from jfrtool.formats import flat
from jfrtool.formats.calltree import View
from jfrtool.formats.flamegraph import page
from jfrtool.formats.request import Request, make_profiles
from jfrtool.formats.units import format_weight
from support.requirements import need_shared

SHOW_EACH_PROFILE = """buttons => buttons.map(button => {
    button.click();
    return ["selected", "current-name", "current-figures"]
        .map(id => document.getElementById(id).textContent);
})"""


def test_real_recordings_show_the_numbers_of_the_text_output(visit, tmp_path):
    path = tmp_path / "page.html"
    compared = 0
    for file in sorted(need_shared("corpus/files").iterdir()):
        recording = jfrtool.open(file)
        if not recording.profile_names:
            continue
        profiles = make_profiles(recording, Request(), with_others=True)
        with path.open("wb") as out:
            page.write(profiles[0], View(opens_at="flat"), out, profiles[1:])

        shown = visit(path)["#profiles button"].evaluate_all(SHOW_EACH_PROFILE)
        for profile, (selected, name, figures) in zip(profiles, shown, strict=True):
            top = flat.functions(profile, View())[0]
            assert (selected, name) == (format_weight(profile.total, profile.unit), top.name), file
            for term, weight in (("Total", top.total), ("Self", top.self)):
                assert f"{term} {format_weight(weight, profile.unit)} (" in figures, file
            compared += 1
    assert compared > 80
