import matplotlib.pyplot as plt
import pytest

from keras_incnn.results import Interactions

NAMES = ("$x_1$", "<b>", "c\x1b[31m", "d")


@pytest.fixture
def result():
    terms = [NAMES[:2], NAMES[1:], NAMES[2:]]
    effects, p_values = (
        dict(zip(terms, [0.3, 0.1, 0.001], strict=True)),
        dict(zip(terms, [0, 0.05, 0.2], strict=True)),
    )
    yield Interactions(effects, p_values, 0.05, NAMES, 3, 100)
    plt.close("all")


def test_significant_terms_and_the_table_agree(result):
    assert result.significant == [NAMES[:2], NAMES[1:]]
    assert result.to_frame()["significant"].tolist() == [True, True, False]
    assert "\x1b" not in repr(result)


def test_the_network_has_a_line_for_each_significant_term_only(result):
    ax = result.plot()
    ax.figure.canvas.draw()
    pair, triple = (line for line in ax.lines if len(line.get_xdata()) > 1)
    assert pair.get_linewidth() > triple.get_linewidth()
    assert {r"\$x_1\$", "30.0%"} <= {text.get_text() for text in ax.texts}


def test_of_many_variables_only_the_linked_ones_are_drawn():
    names = tuple(f"sensor {i}" for i in range(52))
    ax = Interactions({names[3:5]: 0.1}, {names[3:5]: 0.0}, 0.05, names, 1326, 100).plot()
    assert [text.get_text() for text in ax.texts] == ["sensor 3", "sensor 4", "10.0%"]
    plt.close("all")


def test_an_untested_result_says_so_everywhere():
    result = Interactions({}, {}, 0.05, NAMES, 6, 4, "Too few independent recordings.")
    assert "Too few" in repr(result)
    assert result.to_frame().empty
    assert any("Not tested" in text.get_text() for text in result.plot().texts)
    plt.close("all")
