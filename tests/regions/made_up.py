"""Small downloads whose answers are spans or masks, and plain scorers that share no code with medalist."""

import numpy as np
import polars as pl
from PIL import Image
from tiny_encoders import save_text_encoder

FILLER = ["the", "a", "we", "went", "to", "see", "it", "on", "and", "then", "came", "home", "by", "bus", "our", "bags"]
FEELINGS = {"glad": ["lovely", "splendid", "great"], "cross": ["awful", "dreadful", "boring"]}
TOWNS = ["Åre", "Oslo", "Lima", "Cairo", "Quito", "Delhi", "Perth", "Turin"]


def write_tables(folder, **frames):
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in frames.items():
        frame.write_csv(folder / f"{name}.csv")
    return folder


def remarks(count=300):
    """Each text holds a glad phrase and a cross one, and its mood says which is wanted."""
    random, rows = np.random.default_rng(0), []
    for row in range(count):
        phrases = {mood: f"{random.choice(words)}  {random.choice(TOWNS)} {row}" for mood, words in FEELINGS.items()}
        gaps = [" ".join(random.choice(FILLER, random.integers(1, 5))) for _ in range(3)]
        first, second = random.permutation(list(phrases.values()))
        mood = random.choice(list(FEELINGS))
        rows.append((f"r{row}", f'{gaps[0]} {first}, "{gaps[1]}" {second} {gaps[2]}.', str(mood), phrases[mood]))
    return pl.DataFrame(rows, ["id", "remark", "mood", "phrase"], orient="row")


def questions(count=200, sentences=25):
    """Each context says where many people live, and the question names one of them."""
    random, rows = np.random.default_rng(0), []
    for row in range(count):
        people, towns = random.permutation(60)[:sentences], random.choice(TOWNS, sentences)
        said = [f"Then p{person} moved to {town} for good." for person, town in zip(people, towns, strict=True)]
        asked = random.integers(sentences)
        start = sum(len(each) + 1 for each in said[:asked]) + said[asked].index(towns[asked])
        rows.append((f"q{row}", " ".join(said), f"Where is p{people[asked]}?", str(towns[asked]), start))
    return pl.DataFrame(rows, ["id", "context", "question", "answer", "answer_start"], orient="row")


def write_spans(folder, rows, target, test_count=40):
    """Returns the test rows' answers."""
    train, test = rows[:-test_count], rows[-test_count:]
    sample = test.select("id", pl.lit(None, pl.String).alias(target))
    write_tables(folder, train=train, test=test.drop(target, "answer_start", strict=False), sample_submission=sample)
    return test[target]


def word_jaccard(truths, answers):
    pairs = [[set((cell or "").lower().split()) for cell in pair] for pair in zip(truths, answers, strict=True)]
    return np.mean([len(one & other) / len(one | other) if one | other else 1 for one, other in pairs])


def scenes(count=60, sizes=((24, 32),), classes=1, inside=False):
    """By name: a picture, and a mask for each class, which has its own colour. A quarter of the masks are empty."""
    random, made = np.random.default_rng(0), {}
    for row in range(count):
        height, width = sizes[row % len(sizes)]
        picture, masks = random.integers(60, size=(height, width, 3)), np.zeros((classes, height, width), bool)
        for at in np.flatnonzero(random.random(classes) > 0.25):
            top, left = (
                random.integers(1 if inside else -4, side - 13 * inside - 6 * (not inside)) for side in (height, width)
            )
            box = np.s_[max(top, 0) : top + random.integers(9, 13), max(left, 0) : left + random.integers(9, 13)]
            masks[at][box] = True
            picture[..., at][box] = 240
        made[f"p{row:03}"] = picture.astype(np.uint8), masks
    return made


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def encode(mask, order="F", origin=1):
    cell = []
    for place in np.flatnonzero(mask.ravel(order)).tolist():
        if cell and cell[-2] + cell[-1] == place + origin:
            cell[-1] += 1
        else:
            cell += [place + origin, 1]
    return " ".join(map(str, cell)) or None


def pixel_dice(truths, answers):
    def places(cell):
        numbers = [int(word) for word in (cell or "").split()]
        return {
            first + step for first, length in zip(numbers[::2], numbers[1::2], strict=True) for step in range(length)
        }

    pairs = [(places(truth), places(answer)) for truth, answer in zip(truths, answers, strict=True)]
    return np.mean([2 * len(one & other) / (len(one) + len(other)) if one | other else 1 for one, other in pairs])


def write_pictures(folder, made, test_count=10):
    """Returns the names of train's and of test's."""
    halves = list(made)[:-test_count], list(made)[-test_count:]
    for half, names in zip(("train", "test"), halves, strict=True):
        for name in names:
            save(folder / f"{half}_images" / f"{name}.png", made[name][0])
    return halves


def write_masks(folder, made, **counting):
    """One mask to a picture, as run lengths. Returns the test rows' cells."""
    train, test = write_pictures(folder, made)
    write_tables(
        folder,
        train=pl.DataFrame({"id": train, "outline": [encode(made[name][1][0], **counting) for name in train]}),
        sample_submission=pl.DataFrame({"id": test, "outline": "1 1"}),
    )
    return [encode(made[name][1][0], **counting) for name in test]


def write_text_encoder(folder):
    words = [*FILLER, *FEELINGS, *(word for each in FEELINGS.values() for word in each), *map(str.lower, TOWNS)]
    return save_text_encoder(folder, words)
