from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QFontMetrics, QIcon
from PySide6.QtWidgets import QApplication

from barrierlab.gui.panels.answers.cards import Card, CardList, breakable
from barrierlab.gui.widgets.theme import Tone


def test_cards_neither_overlap_nor_gape_as_the_scroll_bar_comes_and_goes(qtbot):
    cards = CardList("Cards")
    qtbot.addWidget(cards)
    cards.resize(330, 220)
    with qtbot.waitExposed(cards):
        cards.show()
    for words in range(10, 90, 3):
        for count in (2, 9, 2):
            cards.set_cards([lambda n=words: Card(QIcon(), "RAW", Tone.BAD, "a word " * n)] * count)
            QApplication.processEvents()
            assert cards.card_rect(1).top() - cards.card_rect(0).top() == cards.card_height(0)


def test_a_name_wider_than_the_card_is_wrapped_and_not_cut_off(qapp):
    metrics = QFontMetrics(qapp.font())
    body = f"Uses DEPTH_STENCIL_READ_ONLY_OPTIMAL for {'x' * 80}."
    wrapped = breakable(body, metrics, 120)
    assert wrapped.replace("\N{ZERO WIDTH SPACE}", "") == body
    assert metrics.boundingRect(QRect(0, 0, 120, 0), Qt.TextFlag.TextWordWrap.value, wrapped).width() <= 120
    assert breakable(body, metrics, 2_000) == body
    pair = "FRAGMENT_SHADER/SHADER_SAMPLED_READ"
    assert breakable(pair, metrics, metrics.horizontalAdvance(pair) - 5) == pair
