import pandas as pd
from bs4 import BeautifulSoup

from bayes_drrl.support.notebook import card


def test_a_card_keeps_text_as_text_and_shows_the_head():
    frame = pd.DataFrame({"<i>": ["<script>", "$x^2$", *"abcdefghij"]})
    shown = BeautifulSoup(card("<b>title", ["1 < 2 & <u>"], frame), "html.parser")
    assert not shown.select("script, b, u, i") and "mathjax_ignore" in shown.div["class"]
    assert [cell.text for cell in shown.select("td")] == frame["<i>"].tolist()[:10]
    assert "<b>title1 < 2 & <u>" in shown.text and "10 of 12 lines" in shown.text
