#include "options.h"

#include <algorithm>

#include "base/error.h"
#include "base/parse.h"
#include "protocol.h"

namespace vknn {

const char* const kUsage = R"(Usage: vknn_vlm MODEL [OPTION]...
Answers --prompt, or else commands on standard input, with a model that `vlmhost convert` made.

  vknn_vlm model.gguf --image picture.ppm --prompt "What is this?" --prompt "What colour is it?"
  screencap | vknn_vlm model.gguf --image - --prompt "Is Wi-Fi on?" --choices yes,no

  --prompt TEXT                 ask this, print the answer and exit; repeat it for follow-ups
  --image FILE                  for the first question: a binary PPM, or raw screencap; - is stdin
  --system TEXT                 the system prompt
  --split                       also show each picture in parts, for finer detail
  --choices A,B,C               answer with one of these; put one that has a comma in double quotes
  --timings                     print each answer's timings on stderr, as a line of JSON

  --backend auto|vulkan|cpu     default auto, which never picks a software driver, and with
                                --prompt tries the GPU only if it has --state
  --precision low|normal|high   default low; with --prompt, the model's usual one
  --threads N                   default one for each fast core, at most 8
  --context N                   default the model's limit, at most 8192
  --gpu NAME                    its number or a part of its name; default the best
  --state DIR                   where to keep the self-test's verdict and compiled shaders
  --profile                     time each operation, for the `report` command
  --verbose                     name the devices in use on stderr

For --prompt, and for turns sent as a plain line of ids:
  --max-tokens N                default 256; with --prompt, the model's usual limit
  --temp T                      default 0, which is greedy
  --top-k K  --top-p P          default 0 and 1, which are off
  --min-p P                     default 0, which is off
  --repetition-penalty R        default 1, which is off
  --presence-penalty P          default 0
  --frequency-penalty F         default 0
  --seed S                      default random
  --eos ID  --image-token ID    default the model's; not for --prompt

To run the vision tower through a plug-in of ONNX Runtime:
  --accelerator KEY=VALUE       describe it, one key at a time; docs/accelerators.md has the keys
  --backend accelerator         use it or fail, where auto would test it first
  --prepare                     compile and test, print any problem, and exit

For `vlmhost convert`:
  --calibrate                   run sample ids, and print the inputs of each linear layer

To check the GPU against the CPU, at the widths of MODEL, which may be left out:
  --self-test stored            print the verdict in --state
  --self-test again             test in child processes, as auto does at first, and store that
  --self-test here              test in this process, even a software driver
)";

namespace {

template <class Enum>
Enum parse_choice(std::string_view flag, std::string_view value,
                  const std::vector<std::string_view>& names) {
    const auto found = std::find(names.begin(), names.end(), value);
    if (found == names.end()) throw Error(Fault::usage, flag, " cannot be ", excerpt(value));
    return static_cast<Enum>(found - names.begin());
}

// Between commas, as in a row of CSV, and without the spaces around each.
std::vector<std::string> parse_choices(std::string_view text) {
    std::vector<std::string> names(1);
    bool is_quoted = false;
    for (size_t i = 0; i < text.size(); ++i) {
        std::string& name = names.back();
        if (text[i] == '"' && is_quoted && text.substr(i + 1, 1) == "\"") {
            name += text[i++];
        } else if (text[i] == '"' && (is_quoted || name.empty())) {
            is_quoted = !is_quoted;
        } else if (text[i] == ',' && !is_quoted) {
            names.emplace_back();
        } else if (text[i] != ' ' || !name.empty()) {
            name += text[i];
        }
    }
    for (std::string& name : names) name.erase(name.find_last_not_of(' ') + 1);
    return names;
}

// False for any other flag.
bool set_question(std::string_view flag, std::string_view value, Questions& questions) {
    if (flag == "--prompt") {
        questions.prompts.emplace_back(value);
    } else if (flag == "--image") {
        questions.images.emplace_back(value);
    } else if (flag == "--system") {
        questions.system = value;
    } else if (flag == "--choices") {
        questions.choices = parse_choices(value);
    } else {
        return false;
    }
    return true;
}

void check_questions(const Options& options) {
    const Questions& asked = options.questions;
    if (asked.prompts.empty()) {
        if (!asked.images.empty() || !asked.choices.empty() || !asked.system.empty() ||
            asked.split || asked.prints_timings)
            throw Error(Fault::usage, "there is no question; add --prompt TEXT");
        return;
    }
    if (std::count(asked.images.begin(), asked.images.end(), "-") > 1)
        throw Error(Fault::usage, "standard input can be read only once, so give - only once");
    for (const auto& [flag, is_given] : {std::pair{"--eos", options.eos.has_value()},
                                         {"--image-token", options.image_token.has_value()},
                                         {"--accelerator", !options.accelerator.name.empty()},
                                         {"--profile", options.profile}}) {
        if (is_given) throw Error(Fault::usage, flag, " is not for --prompt; leave it out");
    }
    if (options.max_tokens == 0) throw Error(Fault::usage, "--max-tokens must be at least 1");
}

void set_option(std::string_view flag, std::string_view value, Options& options) {
    if (set_question(flag, value, options.questions)) return;
    if (flag == "--backend") {
        options.backend =
            parse_choice<BackendChoice>(flag, value, {"auto", "vulkan", "cpu", "accelerator"});
    } else if (flag == "--accelerator") {
        options.accelerator.assign(value);
    } else if (flag == "--precision") {
        options.precision = parse_choice<Precision>(flag, value, {"low", "normal", "high"});
        options.has_precision = true;
    } else if (flag == "--self-test") {
        options.self_test = parse_choice<SelfTest>(flag, value, {"stored", "again", "here"});
    } else if (flag == "--self-test-trial") {
        options.self_test = SelfTest::trial;
        options.trial = value;
    } else if (flag == "--gpu") {
        options.gpu = value;
    } else if (flag == "--state") {
        options.state = value;
    } else if (flag == "--threads") {
        options.threads = parse_int(flag, value, 1, 256);
    } else if (flag == "--context") {
        options.context = parse_int(flag, value, 2);
    } else if (flag == "--max-tokens") {
        options.max_tokens = parse_int(flag, value);
    } else if (flag == "--eos") {
        options.eos = parse_int(flag, value);
    } else if (flag == "--image-token") {
        options.image_token = parse_int(flag, value);
    } else {
        std::string field(flag.substr(2));
        std::replace(field.begin(), field.end(), '-', '_');
        if (!parse_sampling(field, value, options.sampling)) {
            throw Error(Fault::usage, "there is no option ", excerpt(flag));
        }
    }
}

}  // namespace

Options parse_options(const std::vector<std::string_view>& arguments) {
    Options options;
    for (size_t i = 0; i < arguments.size(); ++i) {
        const std::string_view word = arguments[i];
        if (word == "--help" || word == "-h") {
            options.help = true;
        } else if (word == "--verbose") {
            options.verbose = true;
        } else if (word == "--calibrate") {
            options.calibrate = true;
        } else if (word == "--prepare") {
            options.prepare = true;
        } else if (word == "--accelerator-worker") {
            options.accelerator_worker = true;
        } else if (word == "--split") {
            options.questions.split = true;
        } else if (word == "--timings") {
            options.questions.prints_timings = true;
        } else if (word == "--profile") {
            options.profile = true;
        } else if (word.substr(0, 2) != "--") {
            if (!options.model.empty()) throw Error(Fault::usage, "unexpected ", excerpt(word));
            options.model = word;
        } else if (const size_t equals = word.find('='); equals != std::string_view::npos) {
            set_option(word.substr(0, equals), word.substr(equals + 1), options);
        } else {
            set_option(word, ++i < arguments.size() ? arguments[i] : "", options);
        }
    }
    if (options.model.empty() && !options.help && !options.self_test)
        throw Error(Fault::usage, "no model file is named");
    if (options.backend == BackendChoice::accelerator && options.accelerator.name.empty())
        throw Error(Fault::usage, "--backend accelerator needs --accelerator");
    check_questions(options);
    return options;
}

}  // namespace vknn
