// Encoding pictures, their place in a prompt, and the image cache.
#include <future>

#include "engine/image_cache.h"
#include "engine_rig.h"

namespace vknn::test {

namespace {

Image image_of(int height, int width, float value = 0) {
    return std::make_shared<const ImageEmbedding>(ImageEmbedding{{value}, height, width});
}

}  // namespace

TEST_CASE("the image encoder gives a grid of rows, which replace the image tokens' embeddings") {
    Rig rig;
    const VisionConfig& vision = *rig.engine.vision();
    const auto logits_with = [&](unsigned seed) {
        const Image image = rig.engine.encode(rig.picture(seed), kNever);
        CHECK(image->grid_height == vision.grid() / vision.shuffle);
        CHECK(image->values.size() == image->rows() * rig.engine.decoder().stack.width);
        Tokens prompt = text(1, 3);
        append_prompt(prompt, Ids(image->rows(), vision.image_token), vision.image_token, {image});
        return rig.logits(extended(prompt, {7}));
    };
    const Floats first = logits_with(1);
    CHECK(worst_error(logits_with(2), first) > 1e-3);
    CHECK(rig.sequence.outcome().cached == 3);

    Picture wide = rig.picture(1);
    wide.width *= 2;
    wide.height /= 2;
    CHECK_THROWS_WITH(rig.engine.encode(wide, kNever), doctest::Contains("a tile is"));
}

TEST_CASE("the decoder works while another backend encodes, and either or both may fail") {
    struct OtherDevice : WatchedBackend {
        std::string name() const override { return "other"; }
    };
    const Tokens prompt = text(1, 9);
    Rig usual;
    const Picture picture = usual.picture(1);
    const Image expected = usual.engine.encode(picture, kNever);
    CHECK_FALSE(usual.engine.encodes_in_parallel());

    using Names = std::vector<std::string>;
    for (const Names& failing : {Names{}, Names{"cpu"}, Names{"other"}, Names{"cpu", "other"}}) {
        const auto tower = std::make_shared<OtherDevice>();
        const auto decoder = std::make_shared<WatchedBackend>();
        Engine engine(tiny_model(), {tower, decoder}, kContext, Precision::high);
        const std::shared_ptr<Backend> spare = cpu_backend();
        Names noticed;
        engine.fall_back_to({spare, spare},
                            [&](const Fallback& fallback) { noticed.push_back(fallback.backend); });
        Sequence& sequence = engine.add_sequence();
        engine.start(sequence, prompt, sampling(1));
        for (const std::string& name : failing) (name == "cpu" ? *decoder : *tower).broken = true;

        // The tower is held at its first check until the decoder is about to begin.
        std::promise<void> release;
        const std::future<void> gate = release.get_future();
        engine.start_encoding(picture, [&] { gate.wait(); });
        CHECK(engine.is_encoding());
        release.set_value();
        while (sequence.is_generating()) engine.step({&sequence}, kNever);

        CHECK(engine.finish_encoding()->values == expected->values);
        CHECK((sequence.tokens() == alone(prompt, 1)));
        CHECK((noticed == failing));
    }
}

TEST_CASE("images of different grids each take their own number of tokens") {
    const std::vector<Image> images = {image_of(1, 3), image_of(2, 1)};
    Tokens tokens;
    append_prompt(tokens, {1, 9, 9, 2, 9, 9, 9}, 9, images);
    CHECK((tokens == Tokens{{1, text_position(0)},
                            {9, text_position(1), images[0], 0},
                            {9, text_position(2), images[0], 1},
                            {2, text_position(3)},
                            {9, text_position(4), images[0], 2},
                            {9, text_position(5), images[1], 0},
                            {9, text_position(6), images[1], 1}}));
}

TEST_CASE(
    "with M-RoPE, a picture's tokens stand in its grid, and text goes on after its longer side") {
    Tokens tokens;
    append_prompt(tokens, {1, 9, 9, 9, 9, 9, 9, 9, 9, 2}, 9, {image_of(2, 3), image_of(2, 1)},
                  true);
    std::vector<Position> positions;
    for (const Token& token : tokens) positions.push_back(token.position);
    CHECK((positions == std::vector<Position>{{0, 0, 0},
                                              {1, 1, 1},
                                              {1, 1, 2},
                                              {1, 1, 3},
                                              {1, 2, 1},
                                              {1, 2, 2},
                                              {1, 2, 3},
                                              {4, 4, 4},
                                              {4, 5, 4},
                                              {6, 6, 6}}));
}

TEST_CASE("the image cache drops the least recently used images until the rows fit") {
    ImageCache cache(8);
    cache.insert("a", image_of(2, 2, 1));
    cache.insert("b", image_of(2, 2, 2));
    cache.insert("a", image_of(2, 2, 3));
    CHECK((cache.find("b") != nullptr));
    cache.insert("c", image_of(1, 4, 4));
    CHECK((cache.find("a") == nullptr));
    CHECK(cache.find("b")->values[0] == 2);
    CHECK(cache.find("c")->values[0] == 4);
    cache.insert("d", image_of(3, 3, 5));
    CHECK((cache.find("c") == nullptr));
    CHECK(cache.find("d")->values[0] == 5);
}

}  // namespace vknn::test
