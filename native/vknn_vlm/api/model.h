// An open model, which its chats use in turns.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "api/prompting.h"
#include "cpu/cores.h"
#include "engine/engine.h"
#include "options.h"

namespace vknn::api {

class Model {
public:
    // Without a `precision`, the model's usual one.
    Model(Mapping mapping, Options options, std::optional<Precision> precision);

    const Prompting& prompting() const { return prompting_; }
    int context() const { return context_; }
    std::string gpu_problem() const;

    // Neither waits for a turn: the work is left to the end of the one under way.
    void trim();
    void forget(uint64_t chat) noexcept;

    // The sole use of the engine, with this thread on the fast cores.
    class Turn {
    public:
        Turn(Model& model, const CancelCheck& check_cancel);
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;
        ~Turn();

        Engine& engine();  // loads it, if it has been trimmed
        Sequence& sequence_of(uint64_t chat);
        double take_load_ms();

    private:
        Model& model_;
        cpu::OnFastCores cores_;
    };

private:
    void load();
    void tidy();

    Mapping mapping_;
    ModelFile file_;
    Prompting prompting_;
    Options options_;
    int context_ = 0;

    // These belong to the turn, or while there is none, to the holder of the mutex.
    std::unique_ptr<Engine> engine_;
    std::map<uint64_t, Sequence*> sequences_;
    double load_ms_ = 0;

    mutable std::mutex mutex_;
    std::condition_variable turn_ended_;
    std::thread::id user_;  // of the turn under way
    bool is_trim_due_ = false;
    std::vector<uint64_t> closed_chats_;
    std::string gpu_problem_;
};

}  // namespace vknn::api
