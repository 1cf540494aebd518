// The image encoder that runs on our own backends: a vision transformer and its connector.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "model/crop_connector.h"
#include "model/image_encoder.h"
#include "model/stack.h"

namespace vknn {

// What attention in a vision tower keeps its keys and values in.
CacheType vision_cache_type(const ModelFile& file, const VisionConfig& config, Precision precision);

// Throws a request error unless a tower for tiles of one size takes the picture.
void check_tile_shape(const Picture& picture, const VisionConfig& config);

// For tiles of one size.
class VisionTower : public ImageEncoder {
public:
    VisionTower(Backend& backend, const ModelFile& file, VisionConfig config, int decoder_width,
                Precision precision);

    std::string backend_name() const override { return backend_.name(); }
    std::string device() const override { return backend_.device(); }
    ImageEmbedding encode(const Picture& picture, const CancelCheck& check_cancel) override;

private:
    Rows features(const float* pixels, const CancelCheck& check_cancel);
    void write_patches(const float* pixels, Rows patches);

    Backend& backend_;
    VisionConfig config_;
    WeightLoader load_;
    const float* position_embeddings_;
    std::unique_ptr<Weights> patch_embedding_;
    Stack stack_;
    StackState state_;
    Norm output_norm_;
    Tensor x_;
    // A model has either this connector, or a plain matrix.
    std::optional<CropConnector> crop_connector_;
    std::unique_ptr<Weights> connector_;
    std::unique_ptr<Tensor> rows_;
};

}  // namespace vknn
