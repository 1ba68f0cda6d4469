"""The encoding of the names in an archive that does not state it."""

import re
from collections.abc import Iterable

import charset_normalizer

ZIP_DEFAULT = "cp437"
# A few names are too little for charset-normalizer to tell these apart, so each is marked on how usual its characters
# are. By the first byte: everyday characters, then rarer ones.
_TIERS = {
    "cp949": (range(0), range(0xB0, 0xC9)),
    "cp932": (range(0x81, 0x99), range(0x99, 0xEB)),
    "gbk": (range(0xB0, 0xD8), range(0xA1, 0xF8)),
}
_EVERYDAY, _RARE = 0.75, 0.4
# All Hangul is also everyday Chinese, byte for byte; but Chinese read as Hangul seldom gives these syllables.
_USUAL_SYLLABLES = frozenset(
    "가각간갈감갑강같개객거건걸검것게겨격견결경계고곡곤골곰공과관광교구국군굴궁권귀규균귤그극근글금급기긴길김까깨꽃끼"
    "나낙난날남내냉너널네녀년념노녹논농뇌누눈뉴느는늑늘능니님다단달닭담답당대더덕데도독돌동돼되된두드득든들등디따딸때또"
    "라락란람랑래량러런럼레력련렬령례로록론료루류률르른를름리린림립마막만많말망매맥머먹메며면명모목몸몽무문물미민밀"
    "바박반받발밤밥방배백뱀버번벌범법베벽변별병보복본봄봉부북분불붕브블비빈빛빨빵사산살삼상새색생서석선설섬성세소속손"
    "송쇠수숙순술숫스슬습승시식신실심십싸쓰씨아악안않알암압앙애액야약양어억언얼엄업없었에엔여역연열염엽영예오옥온올옷와"
    "완왕외요용우운울움웃원월위유육윤율은을음응의이익인일임입있자작잔잘잠잡장재저적전절점접정제조족존종좋좌주죽준줄중쥐"
    "즈증지직진질집짜차착찰참창채책처척천철첨청체초촌총최추축춘출충취측층치친칠침카커컴컵케코콘콜콩크큰클키킨타탁탄탈탑"
    "탕태택터턴테토통투튤트특티틱팀파판팔패퍼페편평포폭폰표품풍프플피필하학한할함합항해핵했행향허험혁현혈협형호혼홍화확"
    "환활황회효후훈휴흑흡흥희흰히"
)


def names_encoding(names: Iterable[bytes]) -> str:
    parts = {part for name in names for part in name.split(b"/") if not part.isascii()}
    found = charset_normalizer.from_bytes(
        b" ".join(sorted(parts)), cp_isolation=["utf_8", *_TIERS], threshold=100, preemptive_behaviour=False
    )
    readings = {encoding: str(match) for match in found for encoding in match.could_be_from_charset}
    if "utf_8" in readings:
        return "utf_8"
    marks = {encoding: _usualness(text, encoding) for encoding, text in readings.items()}
    return max((encoding for encoding in marks if marks[encoding] >= _RARE), key=marks.__getitem__, default=ZIP_DEFAULT)


def _usualness(text: str, encoding: str) -> float:
    everyday, rare = _TIERS[encoding]

    def mark(character: str, following: str) -> float:
        code = character.encode(encoding)
        # An accented letter and its neighbour also make one such character, in the midst of a Latin word.
        if len(code) < 2 or following or (encoding != "cp932" and code[1] < 0xA1):
            return 0
        return 1 if character in _USUAL_SYLLABLES else _EVERYDAY if code[0] in everyday else _RARE * (code[0] in rare)

    marks = [mark(*found) for found in re.findall(r"([^\x00-\x7f])([a-z]?)", text)]
    return sum(marks) / len(marks)
