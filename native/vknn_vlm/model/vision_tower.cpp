#include "model/vision_tower.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "model/cache_type.h"

namespace vknn {

CacheType vision_cache_type(const ModelFile& file, const VisionConfig& config,
                            Precision precision) {
    const Matrix first = file.matrix("vision.0.qkv", config.stack.qkv_width(), config.stack.width);
    return cache_type(precision, first.type);
}

void check_tile_shape(const Picture& picture, const VisionConfig& config) {
    const int tile = config.tile;
    if (picture.height != tile || picture.width != tile ||
        picture.pixels.size() != picture.views() * picture.view_floats()) {
        throw Error(Fault::request, "a tile is ", sizeof(float) * 3 * tile * tile,
                    " bytes: float32 [3,", tile, ",", tile, "]");
    }
    if (picture.frames > 1) throw Error(Fault::request, "this model takes one frame at a time");
    if (picture.views() > 1 && config.crop_mlp_width == 0)
        throw Error(Fault::request, "this model takes no crops");
}

VisionTower::VisionTower(Backend& backend, const ModelFile& file, VisionConfig config,
                         int decoder_width, Precision precision)
    : backend_(backend),
      config_(std::move(config)),
      load_(backend, file, config_.stack),
      position_embeddings_(
          file.floats("vision.positions", {config_.patches(), config_.stack.width})),
      patch_embedding_(load_.linear("patch_embedding", config_.stack.width, config_.patch_width())),
      stack_(backend, file, config_.stack,
             {config_.patches(), /*causal=*/false, vision_cache_type(file, config_, precision)}),
      state_(stack_.make_single_pass_state(config_.patches())),
      output_norm_(load_.norm("output_norm")),
      x_(backend, config_.patches(), config_.stack.width) {
    if (config_.crop_mlp_width > 0) {
        crop_connector_.emplace(backend, file, config_, decoder_width);
    } else {
        connector_ = load_.linear("connector", decoder_width, config_.merged_width());
        rows_ = std::make_unique<Tensor>(backend, config_.rows(), decoder_width);
    }
}

ImageEmbedding VisionTower::encode(const Picture& picture, const CancelCheck& check_cancel) {
    check_tile_shape(picture, config_);
    if (crop_connector_) {
        return crop_connector_->connect(picture, [&](const float* pixels) {
            return fetch(backend_, features(pixels, check_cancel));
        });
    }
    const Rows merged =
        features(picture.pixels.data(), check_cancel).reshaped(config_.merged_width());
    backend_.linear(merged, *connector_, Epilogue::store, rows_->all());
    const int side = config_.grid() / config_.shuffle;
    return {fetch(backend_, rows_->all()), side, side};
}

Rows VisionTower::features(const float* pixels, const CancelCheck& check_cancel) {
    const Rows x = x_.all();
    const Rows patches = stack_.spare_rows(x.count, config_.patch_width());
    write_patches(pixels, patches);
    backend_.linear(patches, *patch_embedding_, Epilogue::add, x);
    stack_.forward({x, /*angles=*/{}, {{x.count, 0, &state_}}, x.count}, check_cancel);
    const Rows normed = stack_.spare_rows(x.count, x.width);
    backend_.norm(x, output_norm_, normed);
    return normed;
}

// Fills `patches` with pixels and `x_` with position embeddings. Attention does not care in which
// order the patches come, so those that the pixel shuffle merges are made neighbours here, and the
// shuffle itself becomes a reshape.
void VisionTower::write_patches(const float* pixels, Rows patches) {
    const size_t tile = config_.tile;
    const size_t patch = config_.patch;
    const size_t grid = config_.grid();
    const size_t shuffle = config_.shuffle;
    const size_t width = config_.stack.width;
    const size_t band = grid * shuffle;  // patches at a time, so that the copies here are small
    std::vector<float> values(band * patches.width);
    std::vector<float> positions(band * width);
    for (size_t top = 0; top < grid; top += shuffle) {
        float* next = values.data();
        for (size_t i = 0; i < band; ++i) {
            const size_t y = top + i / shuffle % shuffle;
            const size_t x = i / (shuffle * shuffle) * shuffle + i % shuffle;
            std::copy_n(position_embeddings_ + (y * grid + x) * width, width,
                        &positions[i * width]);
            for (size_t channel = 0; channel < 3; ++channel) {
                const float* corner = pixels + (channel * tile + y * patch) * tile + x * patch;
                for (size_t line = 0; line < patch; ++line) {
                    next = std::copy_n(corner + line * tile, patch, next);
                }
            }
        }
        const auto begin = static_cast<int>(top * grid);
        const auto end = static_cast<int>(top * grid + band);
        backend_.write(values.data(), patches.slice(begin, end));
        backend_.write(positions.data(), x_.all().slice(begin, end));
    }
}

}  // namespace vknn
