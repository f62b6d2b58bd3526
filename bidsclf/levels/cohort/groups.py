"""Which of a table's values belong to the two groups of a contrast."""

from dataclasses import dataclass

from bidsclf.dataset.tables import tidy
from bidsclf.dataset.visit_records import Reading
from bidsclf.dataset.vocabulary import AD, CN, CONVERTER, MCI, NON_CONVERTER, broad_group, diagnosis_word

DEFAULT_CONTRASTS = (f"{AD}:{CN}", f"{MCI}:{CN}")


@dataclass(frozen=True)
class Contrast:
    """`groups` are the positive and the negative one as written; `words` are their standard words."""

    groups: tuple[str, str]
    words: tuple[str, str]

    @classmethod
    def parse(cls, text: str) -> "Contrast":
        positive, negative = (group.strip() for group in text.split(":"))
        return cls((positive, negative), (diagnosis_word(tidy(positive)), diagnosis_word(tidy(negative))))

    @property
    def needs_conversion(self) -> bool:
        return bool({CONVERTER, NON_CONVERTER} & set(self.words))

    def group_of(self, diagnosis: Reading, outcome: str | None) -> str | None:
        """The narrowest that fits: the table's own word, the conversion outcome, the standard word, its broad group."""
        written = [tidy(group).casefold() for group in self.groups]
        if diagnosis.cell.text.casefold() in written and not self.needs_conversion:
            return self.groups[written.index(diagnosis.cell.text.casefold())]
        for word in (outcome, diagnosis.value, broad_group(str(diagnosis.value))):
            if self.words.count(str(word)) == 1:
                return self.groups[self.words.index(str(word))]
        return None


def shown_label(diagnosis: Reading) -> str:
    """CN, MCI or AD for a usual diagnosis; any other as the table has it."""
    group = broad_group(str(diagnosis.value))
    return group if group in (CN, MCI, AD) else diagnosis.cell.text
