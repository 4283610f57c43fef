"""Names as people type them, through the real index."""

import random
from contextlib import closing

import pytest
import yaml

from benchmarks import retrieval_gate
from mvrag.config import RetrievalSettings
from mvrag.retrieval.bm25 import BM25
from mvrag.retrieval.names.grades import AKIN, EXACT, OTHER, ROUGH
from mvrag.retrieval.names.prompt import Wanted, name_in
from mvrag.retrieval.names.verdict import verdict

CAPTIONS = [
    *("pineapples", "bananas in a grocery store", "an Arla standard milk carton", "vine tomatoes", "Golden retriever"),
    *("an Oatly oat milk carton", "A kitchen knife", "Käse", "Frische Broetchen", "F-16", "F-15 at gate 16", "B52"),
    *("BMW 319", "Mercedes 300 SL", "A Mercedes C-Class", "Ford Model A", "A Ford Model T", "牛奶", "一只熊猫在吃竹子"),
    *("a Yoggi strawberry yoghurt carton", "a God Morgon apple juice carton", "Pink Lady apples", "iPhone 15"),
    *("Case for iPhone 13", "Galaxy S24", "Galaxy S24+", "Лада Нива", "Moskvich 412", "紅色的燈籠", "赤いだるま"),
    *("Maneki-neko", "A mouse", "Cacti", "Coca-Cola 330ml can", "Coca-Cola 1.5 L bottle", "B-17G", "Game Boy"),
    *("Sarcophagi", "Fezzes", "OnePlus 12", "Southern stingray", "Catamaran", "お地蔵さん", "硯台"),
]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with closing(BM25(RetrievalSettings(), tmp_path_factory.mktemp("names"))) as index:
        index.build([{"caption": caption} for caption in CAPTIONS], index.folder)
        yield index


@pytest.mark.parametrize(
    ("prompt", "caption", "near"),
    [
        ("Pineapple 1kg", "pineapples", "the caption lacks '1kg'"),
        ("Banana Organic", "bananas in a grocery store", "the caption lacks 'Organic'"),
        ("Arla Milk 1.5L", "an Arla standard milk carton", "the caption lacks '1.5L'"),
        ("a fresh tomato", "vine tomatoes", "the caption lacks 'fresh'"),
        ("Oatley oat milk", "an Oatly oat milk carton", "'Oatley' is read as 'Oatly'"),
        ("retreiver", "Golden retriever", "'retreiver' is read as 'retriever'"),
        ("knives", "A kitchen knife", ""),
        ("cactus", "Cacti", ""),
        ("Kaese", "Käse", ""),
        ("Brötchen", "Frische Broetchen", ""),
        ("Lada Niva", "Лада Нива", ""),
        ("Москвич 412", "Moskvich 412", ""),
        ("F16", "F-16", ""),
        ("B-52", "B52", ""),
        ("B17", "B-17G", "the caption is about 'B-17G'"),
        ("BMW319", "BMW 319", ""),
        ("300SL", "Mercedes 300 SL", ""),
        ("gameboy", "Game Boy", ""),
        ("cocacola 1500 ml", "Coca-Cola 1.5 L bottle", ""),
        ("Ford Model A", "Ford Model A", ""),
        ("Galaxy S24", "Galaxy S24", ""),
        ("Galaxy S24+", "Galaxy S24+", ""),
        ("apple", "Pink Lady apples", ""),
        ("iPhone 15 Pro", "iPhone 15", "the caption lacks 'Pro'"),
        ("General Dynamics F-16 fighter jet", "F-16", "the caption lacks 'General Dynamics'"),
        ("熊猫", "一只熊猫在吃竹子", ""),
        ("灯笼", "紅色的燈籠", ""),
        ("ダルマ", "赤いだるま", ""),
        ("招き猫", "Maneki-neko", ""),
        ("sarcophagus", "Sarcophagi", ""),
        ("fez", "Fezzes", ""),
        ("One Plus 12", "OnePlus 12", ""),
        ("sting ray", "Southern stingray", ""),
        ("катамаран", "Catamaran", "'катамаран' is read as 'Catamaran'"),
        ("地蔵", "お地蔵さん", ""),
        ("砚台", "硯台", ""),
    ],
)
def test_a_name_finds_its_photo_alone_and_says_if_it_is_only_near(index, prompt, caption, near):
    assert [(hit.photo["caption"], hit.near) for hit in index.passing(prompt, 100)] == [(caption, near)]


@pytest.mark.parametrize(
    ("prompt", "reason"),
    [
        ("Mercedes A-Class", "lacks 'A'"),
        ("奶牛", "lacks '奶牛'"),
        ("猫", "lacks '猫'"),
        ("Arla oat milk", "lacks 'oat'"),
        ("strawberry", "is about 'strawberry yoghurt carton'"),
        ("iPhone 13", "is about something for it"),
        ("BMW 320", "lacks '320'"),
    ],
)
def test_another_thing_gives_no_photo_and_the_message_says_why(index, prompt, reason):
    assert list(index.passing(prompt, 100)) == []
    assert f"is only near: the caption {reason}" in index.why_nothing(prompt)


def test_a_word_of_the_dictionary_is_no_slip(index):
    assert list(index.passing("moose", 100)) == []


@pytest.mark.parametrize(
    ("prompt", "caption", "grade"),
    [
        ("kiwi", "kiwi fruit", EXACT),
        ("bear", "a grizzly bear", EXACT),
        ("Vevirabab mug", "the Vevirabab mug that we saw yesterday", EXACT),
        ("AirPods", "AirPods with charging case", EXACT),
        ("pumpkin", "Pumpkin Stock Photo", EXACT),
        ("okapi", "okapi a", EXACT),
        ("monstera", "Monstera deliciosa", EXACT),
        ("kakapo parrot", "Kākāpō", EXACT),
        ("yogurt", "yoghurt", EXACT),
        ("下駄", "桐の下駄", EXACT),
        ("Puli dog", "Black Puli jumping a hurdle", EXACT),
        ("Lotus Esprit sports car", "Lotus Esprit", EXACT),
        ("cat", "a black cat", EXACT),
        ("banana", "a bunch of bananas", EXACT),
        ("Bugatti 35", "Paris - Retromobile 2012 - Bugatti Type 35 - 004", EXACT),
        ("Knoll Barcelona chair", "Barcelona chair by Knoll", EXACT),
        ("Statue of Liberty", "The Statue of Liberty at dusk", EXACT),
        ("Golf Mk2", "VW Golf II", EXACT),
        ("caribou", "Caribou crossing the tundra", EXACT),
        ("shoebill", "Shoebill catches a fish", EXACT),
        ("a knight's steel gauntlet", "Gauntlet", ROUGH),
        ("well-used Asics Gel-Kayano 14", "Asics Gel-Kayano 14", ROUGH),
        ("a dainty Papillon puppy", "Papillon dog", ROUGH),
        ("a half-eaten rambutan", "Rambutans", ROUGH),
        ("a jet black whippet", "Whippet", ROUGH),
        ("a lone puffin", "Puffins on Skomer", ROUGH),
        ("a spiny lionfish", "Lionfish", ROUGH),
        ("a red Ferrari F40", "a yellow Ferrari F40", ROUGH),
        ("a chubby capybara", "Capybara", ROUGH),
        ("6 x Galia melon, per kg", "Galia melons", ROUGH),
        ("Japanese katana sword", "Katana, Edo period", ROUGH),
        ("a hand-painted glass vase", "Vase", ROUGH),
        ("an orange Vespa", "Vespa", ROUGH),
        ("Technics SL-1200 turntable", "Technics SL-1200", ROUGH),
        ("Comodo dragon", "Komodo dragon", ROUGH),
        ("a Venetian gondola", "Gondola", ROUGH),
        ("kumquats 1/2 kg punnet", "Kumquats", ROUGH),
        ("a jewel-encrusted chalice", "Chalice", ROUGH),
        ("1967 Ford Mustang", "Ford Mustang", ROUGH),
        ("banana", "a man holding a banana", AKIN),
        ("elephant", "a stuffed elephant", AKIN),
        ("iPhone 15", "iPhone 15 Pro", AKIN),
        ("月饼", "中秋月饼", AKIN),
        ("Jaguar car", "Jaguar E-Type 1963. A classic car", AKIN),
        ("Vespa scooter", "Vespa Primavera", AKIN),
        ("IKEA chair", "IKEA table", OTHER),
        ("a pygmy tamarin", "Lion tamarin", OTHER),
        ("Volkswagen Beetle", "Volkswagen Golf", OTHER),
        ("owl", "Owl On Tree With Birds Wall Sticker", OTHER),
        ("BMW X5", "FOR BMW X5 2009 STARTER", OTHER),
        ("dinosaur", "Cotton Rich Dinosaur Socks", OTHER),
        ("tiger", "a tiger cat", OTHER),
        ("hazelnut", "Nutella hazelnut spread", OTHER),
        ("pistachio", "Pistachio gelato", OTHER),
        ("bearded dragon", "Komodo dragon", OTHER),
        ("beaver", "Beaver dam on a creek", OTHER),
        ("blackcurrant", "Blackcurrant cordial", OTHER),
        ("lion", "a sea lion", OTHER),
        ("tiger", "Tiger moth", OTHER),
        ("cow milk", "a milk cow", OTHER),
        ("kiwi bird", "kiwi fruit", OTHER),
        ("Bolognese dog", "Spaghetti bolognese", OTHER),
        ("Ferrari F40", "Ferrari F40 keychain", OTHER),
        ("yellow bell pepper", "a red bell pepper", OTHER),
    ],
)
def test_verdicts(prompt, caption, grade):
    assert verdict(Wanted.by(prompt), caption).grades[0] == grade


@pytest.mark.parametrize(
    ("prompt", "caption"),
    [
        ("Fiat 500L", "Fiat 500"),
        ("Peugeot 2008", "Peugeot 208"),
        ("Xbox One", "Xbox 360"),
        ("Audi A4", "A4 paper"),
        ("red panda", "a panda"),
        ("snowy owl", "an owl"),
        ("Nikon D850 battery", "Nikon D850"),
        ("garlic peeler", "potato peeler"),
        ("nautilus submarine", "Chambered nautilus"),
        ("ring-tailed lemur", "a lemur"),
        ("Big Ben", "Ben"),
        ("a ring-tailed lemur", "a lemur"),
        ("a garlic peeler", "a peeler"),
        ("goat's cheese", "cheese"),
        ("kettle Dualit", "Dualit"),
        ("oat milk", "milk with oat biscuits"),
        ("teddy bear cactus", "a teddy bear"),
    ],
)
def test_a_part_of_the_name_is_not_enough(prompt, caption):
    assert verdict(Wanted.by(prompt), caption).grades[0] < OTHER


def test_the_name_alone_is_as_it_was_typed():
    assert name_in("a photo of a shiny F-16 on a runway, 4k") == "F-16"
    assert name_in("fresh Arla Milk 1.5L") == "Arla Milk"


def test_any_text_is_only_text(index):
    rng = random.Random(0)
    written = yaml.safe_load((retrieval_gate.DATA / "captions.yaml").read_text(encoding="utf-8")).values()
    pieces = [word for texts in written for text in texts for word in text.split()]
    pieces += [*"+-&|!(){}[]^\"~*?:\\/.,'́ー²½ª٣😀\0\n", "AND", "OR", "NOT", "of", "a", "A", "for", "1kg", "x2"] * 20
    prompts = [rng.choice(["", " ", " ", "-"]).join(rng.choices(pieces, k=rng.randint(1, 7))) for _ in range(250)]
    longest = [
        "".join(map(chr, range(0x4E00, 0x4E00 + 1000))),
        " ".join(f"zq{n}xylophonia" for n in range(60)),
        "9" * 999,
    ]
    for prompt, caption in zip([*prompts, *longest, ""], reversed([*prompts, *longest, ""]), strict=True):
        assert all(hit.passes and bool(hit.near) == (hit.coverage < 1) for hit in index.passing(prompt, 20)), prompt
        assert 0 <= verdict(Wanted.by(prompt), caption).grades[0] <= 1


def test_prompts_among_real_captions(shared, tmp_path):
    data = shared / "data"
    photos = retrieval_gate.corpus(
        [data / "photos", data / "photos_few"], next(data.glob("captions/*.gz")), tmp_path / "a"
    )
    with closing(BM25(RetrievalSettings(), tmp_path)) as index:
        index.build(photos, index.folder)
        trials = list(retrieval_gate.trials(index))
    for answerable, least in ((True, 0.95), (False, 0.97)):
        right = [trial.right for trial in trials if trial.answerable == answerable]
        assert sum(right) >= least * len(right)
