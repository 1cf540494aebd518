/* Uses libvknn_vlm as a C program does. It prints only if a check fails.
 *
 *   library_test calls MODEL PACKED OFFSET SIZE   PACKED has the model at that offset
 *   library_test gpu MODEL FOLDER                 prints where it ran, and any problem
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vknn_vlm.h"

#define CHECK(condition) \
    if (!(condition)) fail(__LINE__, #condition)
#define OK(call) expect(__LINE__, call, VKNN_OK, "")
#define REFUSED(call, code, phrase) expect(__LINE__, call, code, phrase)

static void fail(int line, const char* what) {
    printf("line %d: %s\n", line, what);
    exit(1);
}

static void expect(int line, vknn_status status, vknn_code code, const char* phrase) {
    if (status.code != code || !strstr(status.message, phrase)) fail(line, status.message);
}

typedef struct Heard {
    char text[1000];
    size_t size;
    size_t enough;                       /* bytes after which it cancels, unless 0 */
    void (*during)(struct Heard* heard); /* for each piece */
    vknn_model* model;
    vknn_chat* chat;
    vknn_result result;
} Heard;

static bool hear(const char* text, size_t size, void* user) {
    Heard* heard = user;
    memcpy(heard->text + heard->size, text, size);
    heard->size += size;
    if (heard->during) heard->during(heard);
    return heard->size != heard->enough;
}

static vknn_status ask_into(vknn_chat* chat, const char* question, Heard* heard) {
    vknn_sampling sampling = vknn_default_sampling();
    sampling.max_tokens = 30;
    OK(vknn_chat_add_text(chat, question, strlen(question)));
    return vknn_chat_answer(chat, &sampling, hear, heard, &heard->result);
}

static Heard ask(vknn_chat* chat, const char* question) {
    Heard heard = {0};
    OK(ask_into(chat, question, &heard));
    return heard;
}

enum { WIDTH = 37, HEIGHT = 29, STRIDE = 160 };

/* The same colours in either format, with noise between the rows. */
static vknn_chat* chat_with_picture(vknn_model* model, vknn_pixel_format format) {
    unsigned char pixels[HEIGHT * STRIDE];
    memset(pixels, (int)format * 50, sizeof pixels);
    for (int i = 0; i < WIDTH * HEIGHT; ++i) {
        const unsigned char colour[] = {i * 7, i / 3, 255 - i, 255};
        memcpy(pixels + i / WIDTH * STRIDE + i % WIDTH * format, colour, format);
    }
    const vknn_picture picture = {pixels, WIDTH, HEIGHT, STRIDE, format, false};
    vknn_chat* chat;
    OK(vknn_chat_open(model, NULL, 0, &chat));
    OK(vknn_chat_add_picture(chat, &picture));
    return chat;
}

static Heard two_answers(vknn_model* model, vknn_pixel_format format, bool trims) {
    vknn_chat* chat = chat_with_picture(model, format);
    ask(chat, "What?");
    if (trims) vknn_model_trim(model);
    const Heard heard = ask(chat, "Why?");
    vknn_chat_close(chat);
    return heard;
}

static void* converse(void* heard) {
    *(Heard*)heard = two_answers(((Heard*)heard)->model, VKNN_RGB, true);
    return NULL;
}

static void* cancel(void* chat) {
    vknn_chat_cancel(chat);
    return NULL;
}

static void cancel_from_another_thread(Heard* heard) {
    pthread_t thread;
    pthread_create(&thread, NULL, cancel, heard->chat);
    pthread_join(thread, NULL);
}

static void trim_and_ask(Heard* heard) {
    Heard inner = {0};
    vknn_model_trim(heard->model);
    REFUSED(ask_into(heard->chat, "?", &inner), VKNN_BAD_INPUT, "a callback cannot ask");
}

static void check_answers(vknn_model* model, const Heard* expected) {
    CHECK(expected->size == 30 && expected->result.finish == VKNN_CUT);
    CHECK(expected->result.cached_tokens > 20 && expected->result.decode_tok_s > 0);
    CHECK(strcmp(two_answers(model, VKNN_RGBA, false).text, expected->text) == 0);
    const Heard trimmed = two_answers(model, VKNN_RGB, true);
    CHECK(strcmp(trimmed.text, expected->text) == 0);
    CHECK(trimmed.result.cached_tokens == 0 && trimmed.result.load_ms > 0);

    pthread_t threads[4];
    Heard heard[4];
    for (int i = 0; i < 4; ++i) {
        heard[i].model = model;
        pthread_create(&threads[i], NULL, converse, &heard[i]);
    }
    for (int i = 0; i < 4; ++i) {
        pthread_join(threads[i], NULL);
        CHECK(strcmp(heard[i].text, expected->text) == 0);
    }
}

static void check_callbacks_and_cancels(vknn_model* model) {
    vknn_chat* chat = chat_with_picture(model, VKNN_RGB);
    vknn_chat* other = chat_with_picture(model, VKNN_RGB);
    vknn_chat_cancel(chat);
    const Heard unasked = ask(chat, "What?");
    CHECK(unasked.size == 0 && unasked.result.finish == VKNN_CANCELLED);

    Heard stopped = {.enough = 5};
    OK(ask_into(chat, "What?", &stopped));
    CHECK(stopped.size == 5 && stopped.result.finish == VKNN_CANCELLED);
    Heard cancelled = {.during = cancel_from_another_thread, .chat = chat};
    OK(ask_into(chat, "What?", &cancelled));
    CHECK(cancelled.size == 1 && cancelled.result.finish == VKNN_CANCELLED);
    CHECK(cancelled.result.prompt_tokens > stopped.result.prompt_tokens + 5);

    vknn_chat_cancel(chat); /* too late for that answer, and too early for the next */
    Heard meddling = {.during = trim_and_ask, .model = model, .chat = other};
    OK(ask_into(chat, "What?", &meddling));
    CHECK(meddling.size == 30 && ask(chat, "?").result.cached_tokens == 0);
    vknn_chat_close(other);
    vknn_chat_close(chat);
}

static void check_choices(vknn_model* model) {
    vknn_chat* chat = chat_with_picture(model, VKNN_RGB);
    const char* names[] = {"yes", "no", NULL};
    double shares[2];
    int32_t chosen;
    OK(vknn_chat_choose(chat, names, 2, &chosen, shares, NULL));
    CHECK(fabs(shares[0] + shares[1] - 1) < 1e-9 && shares[chosen] >= 0.5);
    REFUSED(vknn_chat_choose(chat, names, 3, &chosen, NULL, NULL), VKNN_BAD_INPUT, "is NULL");
    OK(vknn_chat_add_text(chat, "?", 1));
    vknn_chat_cancel(chat);
    OK(vknn_chat_choose(chat, names, 2, &chosen, NULL, NULL));
    CHECK(chosen == -1);
    vknn_chat_close(chat);
}

static void check_refusals(const char* path, vknn_model* model) {
    vknn_model* none = model;
    vknn_model_options options = {.backend = VKNN_AUTO};
    REFUSED(vknn_model_open(path, &options, &none), VKNN_BAD_INPUT, "needs a folder");
    CHECK(none == NULL);
    options.backend = 77;
    REFUSED(vknn_model_open(path, &options, &none), VKNN_BAD_INPUT, "the backend must be");
    REFUSED(vknn_model_open(NULL, NULL, &none), VKNN_BAD_INPUT, "the path is NULL");
    REFUSED(vknn_model_open("/", NULL, &none), VKNN_BAD_MODEL, "cannot use /");
    REFUSED(vknn_chat_add_text(NULL, "?", 1), VKNN_BAD_INPUT, "the chat is NULL");

    vknn_chat* chat;
    static char text[1000001];
    memset(text, 'x', sizeof text - 1);
    OK(vknn_chat_open(model, NULL, 0, &chat));
    REFUSED(vknn_chat_add_text(chat, "\xED\xA0\xBD", 3), VKNN_BAD_INPUT, "UTF-8");
    REFUSED(vknn_chat_add_text(chat, text, sizeof text), VKNN_BAD_INPUT, "1 MB");
    const vknn_picture narrow = {text, 10, 10, 29, VKNN_RGB, false};
    REFUSED(vknn_chat_add_picture(chat, &narrow), VKNN_BAD_INPUT, "stride");
    Heard heard = {0};
    REFUSED(ask_into(chat, text, &heard), VKNN_TOO_LONG, "shorten it");
    vknn_sampling sampling = vknn_default_sampling();
    sampling.temperature = NAN;
    REFUSED(vknn_chat_answer(chat, &sampling, hear, &heard, NULL), VKNN_BAD_INPUT, "temperature");
    CHECK(ask(chat, "?").result.prompt_tokens < 30);
    vknn_chat_close(chat);
    vknn_chat_close(NULL);
    vknn_model_close(NULL);
}

static void check_calls(const char* path, const char* packed, int64_t offset, int64_t size) {
    cpu_set_t one, after;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    vknn_model* model;
    OK(vknn_model_open(path, NULL, &model));
    sched_setaffinity(0, sizeof one, &one);
    const Heard expected = two_answers(model, VKNN_RGB, false);
    sched_getaffinity(0, sizeof after, &after);
    CHECK(CPU_EQUAL(&one, &after));
    check_answers(model, &expected);
    check_callbacks_and_cancels(model);
    check_choices(model);
    check_refusals(path, model);
    vknn_model_close(model);

    const int descriptor = open(packed, O_RDONLY);
    REFUSED(vknn_model_open_fd(descriptor, offset + 1, 9, NULL, &model), VKNN_BAD_MODEL, "align");
    REFUSED(vknn_model_open_fd(descriptor, offset, size + 999, NULL, &model), VKNN_BAD_MODEL,
            "not within");
    OK(vknn_model_open_fd(descriptor, offset, size, NULL, &model));
    close(descriptor);
    vknn_chat* chat = chat_with_picture(model, VKNN_RGB);
    ask(chat, "What?");
    vknn_model_trim(model);
    vknn_model_close(model);
    CHECK(strcmp(ask(chat, "Why?").text, expected.text) == 0);
    vknn_chat_close(chat);
}

static void try_gpu(const char* path, const char* folder) {
    const vknn_model_options options = {.backend = VKNN_AUTO, .state_folder = folder};
    vknn_model* model;
    OK(vknn_model_open(path, *folder ? &options : NULL, &model));
    const Heard heard = two_answers(model, VKNN_RGB, true);
    printf("%s %s\n", heard.result.vision_on_gpu ? "vulkan" : "cpu",
           vknn_model_gpu_status(model).message);
    vknn_model_close(model);
}

int main(int count, char** words) {
    if (count == 6) check_calls(words[2], words[3], atol(words[4]), atol(words[5]));
    if (count == 4) try_gpu(words[2], words[3]);
    return count != 6 && count != 4;
}
