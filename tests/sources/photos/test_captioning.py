import pytest

from mvrag.common import MVRAGError
from mvrag.sources.photos.stage import load_corpus
from tests.support import layouts
from tests.support.layouts import picture
from tests.support.servers import CHAT, Server, completion

TEMPLATE = (
    "{% for message in messages %}<|im_start|> {% for part in message.content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}"
    "{% endfor %} <|im_end|>{% endfor %}<|im_start|>"
)
WORDS = [f"word{index}" for index in range(40)]


@pytest.fixture
def corpus(store, configure, tmp_path):
    files = {"okapi/IMG_1.jpg": picture(1), "okapi/IMG_2.jpg": picture(2), "okapi/IMG_2.txt": b"A calf."}
    folder = layouts.write(tmp_path / "photos", files)
    return lambda **captioning: load_corpus(
        store, configure(corpus={"folders": [str(folder)], "captioning": captioning})
    )


def captions(manifest):
    return [photo.facts["caption"] for photo in manifest.items]


def test_an_endpoint_describes_uncaptioned_photos_once(llm, corpus):
    llm.files[CHAT] = completion("A brown animal\nwith stripes.")
    assert captions(corpus()) == ["okapi", "A calf."] and not llm.requests
    llm.faults[CHAT] = [completion(None, refusal="No.")]
    assert corpus(backend="endpoint").counts["failed"] == 1
    for _ in range(2):
        assert captions(corpus(backend="endpoint")) == ["okapi. A brown animal with stripes.", "A calf."]
    assert len(llm.requests) == 2
    assert llm.requests[0].body["messages"][1]["content"][0]["image_url"]["url"].startswith("data:image/jpeg")
    assert captions(corpus(backend="endpoint", photos="all"))[1] == "A calf. A brown animal with stripes."


def test_another_endpoint_does_not_get_the_llms_key(llm, serve, corpus):
    other = Server(serve)
    other.files[CHAT] = completion("An animal.")
    corpus(backend="endpoint", url=f"{other.url}/v1")
    assert [request.headers["Authorization"] for request in other.requests] == ["Bearer none"]


def save_qwen(folder):
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers

    special = ["<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
    vocabulary = {word: index for index, word in enumerate([*special, "unknown", *WORDS])}
    words = Tokenizer(models.WordLevel(vocabulary, "unknown"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=words, additional_special_tokens=special, pad_token="<|im_end|>"
    )
    images = hf.Qwen2VLImageProcessor(patch_size=16, size={"shortest_edge": 32 * 32, "longest_edge": 64 * 64})
    hf.Qwen3VLProcessor(images, tokenizer, hf.Qwen3VLVideoProcessor(), chat_template=TEMPLATE).save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "initializer_range": 0.5}
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 2, 2]}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16}
    config = hf.Qwen3VLConfig(
        text_config=sizes | heads | {"vocab_size": len(vocabulary), "num_hidden_layers": 1, "rope_parameters": rope},
        vision_config=sizes | {"depth": 1, "num_heads": 2, "out_hidden_size": 32, "deepstack_visual_indexes": [0]},
        vision_start_token_id=2,
        vision_end_token_id=3,
        image_token_id=4,
        video_token_id=5,
    )
    torch.manual_seed(0)
    hf.Qwen3VLForConditionalGeneration(config).save_pretrained(folder)
    return str(folder)


def test_qwen_through_transformers_looks_at_each_photo(corpus, tmp_path):
    settings = {"backend": "transformers", "model": save_qwen(tmp_path / "qwen"), "photos": "all", "max_tokens": 12}
    first, second = (caption.partition(". ")[2].split() for caption in captions(corpus(**settings)))
    assert first != second and 0 < len(first) <= 12 and set(first) <= {*WORDS, "unknown"}
    assert corpus(**settings).counts["reused"] == 2
    with pytest.raises(MVRAGError, match="not a vision-language model"):
        corpus(backend="transformers", model=str(tmp_path / "photos"))
