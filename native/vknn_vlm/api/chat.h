// A conversation. As on the host, each question renders all of it, and the engine reuses what it
// has.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "api/model.h"
#include "api/vknn_vlm.h"

namespace vknn::api {

class Chat {
public:
    using TextSink = std::function<bool(std::string_view)>;  // false cancels the answer

    struct Chosen {
        int index = -1;
        std::vector<double> shares = {};
    };

    Chat(std::shared_ptr<Model> model, std::string_view system);
    Chat(const Chat&) = delete;
    Chat& operator=(const Chat&) = delete;
    ~Chat() { model_->forget(id_); }

    void add_text(std::string_view text);
    void add_picture(const PixelView& pixels, bool split);
    void discard() { next_.reset(); }
    void cancel() { is_cancelled_ = true; }

    // A `max_tokens` of 0 asks for the model's default.
    void answer(const Sampling& sampling, int max_tokens, const TextSink& sink,
                vknn_result& result);
    Chosen choose(const std::vector<std::string_view>& names, vknn_result& result);

private:
    // A question that has not been asked yet.
    struct Draft {
        Exchange exchange = {};
        std::vector<Rgb> tiles = {};
        size_t text_bytes = 0;
        double preprocess_ms = 0;
    };

    struct Fitted {
        std::vector<int> ids;
        size_t dropped;  // of the oldest exchanges
    };

    struct Asking;

    Draft& draft();
    Draft take_question();
    Fitted fit(const Exchange& question, int max_tokens, size_t least_room) const;
    void keep(Exchange exchange, std::vector<Image> images, size_t dropped, vknn_result& result);

    std::shared_ptr<Model> model_;
    const Prompting& prompting_;
    uint64_t id_;
    Text system_;
    std::vector<Exchange> history_;
    std::vector<std::vector<Image>> images_;  // of each exchange's tiles
    std::optional<Draft> next_;
    std::atomic<bool> is_cancelled_{false};
};

}  // namespace vknn::api
