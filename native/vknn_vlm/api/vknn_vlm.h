/* libvknn_vlm: asks a vision-language model about pictures, in this process.
 *
 * Make the model file with `vlmhost convert`, and the library with `vlmhost build --library`. The
 * answers are those of `vlmhost ask --no-text-layer` on the same backend.
 *
 * Text is UTF-8, with its size in bytes. The library never prints, exits or throws. Any thread may
 * call it: the chats of one model take turns. A chat is for one thread at a time, though any may
 * cancel it. A callback may call only vknn_chat_cancel and vknn_model_trim on the same model. */
#ifndef VKNN_VLM_H
#define VKNN_VLM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define VKNN_API __declspec(dllexport)
#else
#define VKNN_API __attribute__((visibility("default")))
#endif

/* NOLINTBEGIN(modernize-use-using, performance-enum-size): this is C */
#ifdef __cplusplus
extern "C" {
#endif

typedef enum vknn_code {
    VKNN_OK,
    VKNN_BAD_INPUT,
    VKNN_TOO_LONG,  /* for the context, even without the earlier turns */
    VKNN_BAD_MODEL, /* the file is unreadable, damaged or must be converted again */
    VKNN_BACKEND_FAILED,
    VKNN_OUT_OF_MEMORY,
    VKNN_INTERNAL
} vknn_code;

typedef struct vknn_status {
    vknn_code code;
    char message[508]; /* the cause and its remedy */
} vknn_status;

/* Models */

typedef struct vknn_model vknn_model;

typedef enum vknn_backend {
    VKNN_CPU,
    VKNN_AUTO,  /* the GPU for each stage at which its self-test finds it right and faster */
    VKNN_VULKAN /* the GPU, untested */
} vknn_backend;

typedef enum vknn_precision { VKNN_USUAL, VKNN_LOW, VKNN_NORMAL, VKNN_HIGH } vknn_precision;

/* Zero, or NULL, is the default of each. */
typedef struct vknn_model_options {
    vknn_backend backend;
    vknn_precision precision;
    int32_t threads; /* one for each fast core */
    int32_t context; /* the model's limit, at most 8192 tokens */
    /* An existing folder, which VKNN_AUTO needs. It gets the verdict on the GPU, and a marker while
     * the driver is tried. If the process dies then, the driver is not tried again. */
    const char* state_folder;
    const char* gpu; /* its number, or a part of its name */
    /* The program vknn_vlm, if this process may start others. The self-test then runs there. */
    const char* runner;
} vknn_model_options;

/* The file is mapped, and must not change while it is open. `options` may be NULL. */
VKNN_API vknn_status vknn_model_open(const char* path, const vknn_model_options* options,
                                     vknn_model** model);

/* The same for a part of a file, such as an uncompressed asset. The offset must be a multiple of 4.
 * The descriptor can be closed afterwards. Windows lacks this. */
VKNN_API vknn_status vknn_model_open_fd(int descriptor, int64_t offset, int64_t size,
                                        const vknn_model_options* options, vknn_model** model);

/* Why the CPU has taken over from the GPU under VKNN_AUTO. VKNN_OK if it has not. */
VKNN_API vknn_status vknn_model_gpu_status(vknn_model* model);

/* Gives back the KV caches, the scratch memory and the weights' pages. Chats go on, after a longer
 * prefill. It does not wait: during an answer, it takes effect when that ends. */
VKNN_API void vknn_model_trim(vknn_model* model);

/* Its chats stay usable, and the memory is freed with the last of them. */
VKNN_API void vknn_model_close(vknn_model* model);

/* Chats */

typedef struct vknn_chat vknn_chat;

typedef enum vknn_pixel_format {
    VKNN_RGB = 3,
    VKNN_RGBA = 4 /* not premultiplied */
} vknn_pixel_format;

/* Upright, in sRGB, with 8 bits a channel. At most 65,535 pixels a side, and 250 megapixels. */
typedef struct vknn_picture {
    const void* pixels;
    int32_t width;
    int32_t height;
    size_t stride; /* bytes from one row to the next */
    vknn_pixel_format format;
    bool split; /* also show it in parts, for finer detail */
} vknn_picture;

typedef struct vknn_sampling {
    int32_t max_tokens;       /* 0 is the model's default, which for most is 256 */
    float temperature;        /* 0 is greedy */
    int32_t top_k;            /* 0 is off */
    float top_p;              /* 1 is off */
    float min_p;              /* 0 is off */
    float repetition_penalty; /* 1 is off */
    float presence_penalty;
    float frequency_penalty;
    bool has_seed;
    uint64_t seed;
} vknn_sampling;

/* Gets whole characters, with no NUL after them. Return false to cancel the answer. */
typedef bool (*vknn_text_callback)(const char* text, size_t size, void* user);

typedef enum vknn_finish { VKNN_STOPPED, VKNN_CUT, VKNN_CANCELLED } vknn_finish;

typedef struct vknn_result {
    vknn_finish finish;
    int32_t prompt_tokens;
    int32_t cached_tokens; /* of those, the ones that were not computed again */
    int32_t answer_tokens;
    int32_t dropped_turns; /* the oldest, which had to leave a full context */
    bool vision_on_gpu;
    bool decoder_on_gpu;
    double load_ms; /* of the model, for the first answer after it was opened or trimmed */
    double preprocess_ms;
    double vision_ms;
    double prefill_ms;
    double ttft_ms; /* to the first token, with preprocessing and without loading */
    double decode_tok_s;
    double total_ms;
} vknn_result;

/* `system` is the system prompt, or NULL. */
VKNN_API vknn_status vknn_chat_open(vknn_model* model, const char* system, size_t size,
                                    vknn_chat** chat);

/* These two make up the next question. The model gets its pictures first, and then its text, of at
 * most 1 MB. Pictures without text ask for a description. Both copy what they need. */
VKNN_API vknn_status vknn_chat_add_text(vknn_chat* chat, const char* text, size_t size);
VKNN_API vknn_status vknn_chat_add_picture(vknn_chat* chat, const vknn_picture* picture);

VKNN_API vknn_sampling vknn_default_sampling(void);

/* Answers that question, calling `on_text` on this thread. `sampling` and `result` may be NULL.
 * Question and answer join the conversation, unless it fails or is cancelled before any text. */
VKNN_API vknn_status vknn_chat_answer(vknn_chat* chat, const vknn_sampling* sampling,
                                      vknn_text_callback on_text, void* user, vknn_result* result);

/* Answers it with one of 2 to 1000 NUL-terminated choices, and stores its index, or -1 after a
 * cancel. `shares`, unless NULL, gets a probability for each. They sum to 1, however poorly all
 * fit. */
VKNN_API vknn_status vknn_chat_choose(vknn_chat* chat, const char* const* choices, size_t count,
                                      int32_t* chosen, double* shares, vknn_result* result);

/* Ends the answer under way, or the one to the question that has been begun. It does not wait. */
VKNN_API void vknn_chat_cancel(vknn_chat* chat);

/* Forgets the question that has been begun. */
VKNN_API void vknn_chat_discard(vknn_chat* chat);

/* No other call may be using it. */
VKNN_API void vknn_chat_close(vknn_chat* chat);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using, performance-enum-size) */

#endif
