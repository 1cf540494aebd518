#include "server/calibrate.h"

#include <string>

#include "base/error.h"
#include "base/streams.h"
#include "cpu/backend.h"
#include "cpu/cores.h"
#include "cpu/dispatch.h"
#include "engine/calibration.h"
#include "protocol.h"
#include "server/outbox.h"

namespace vknn {

void calibrate(const Options& options) {
    const Mapping mapping = Mapping::of_file(options.model, Mapping::Writes::seen);
    const ModelFile file(mapping);

    Input input;
    std::vector<std::vector<int>> samples;
    for (std::string line; input.line(line) && !line.empty();) samples.push_back(parse_ids(line));

    Outbox outbox;
    const auto observe = [&](const std::string& name, const std::vector<float>& inputs, int width) {
        outbox.send_floats(concat("INPUTS ", name, " ", width), inputs);
        if (std::string line; !input.line(line)) {
            throw Error(Fault::request, "the input ended before the calibration did");
        }
    };
    const int threads = cpu::pin_to_fast_cores(options.threads);
    observe_linear_inputs(file,
                          cpu::make_backend(cpu::choose_kernels(), threads, options.precision),
                          options.precision, samples, observe);
    outbox.send("END");
}

}  // namespace vknn
