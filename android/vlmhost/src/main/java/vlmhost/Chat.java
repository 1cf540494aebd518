package vlmhost;

import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongFunction;

/**
 * A conversation. Asking blocks, so do that off the main thread. Any thread may cancel or close it.
 *
 * <p>A question and its answer join the conversation, unless it fails or is cancelled before any
 * text. Either way its pictures are used up.
 */
public final class Chat implements AutoCloseable {
    /** Gets an answer's text as it comes, on the thread that asked. What it throws, ask throws. */
    public interface Listener {
        void onText(String text);
    }

    private final Handle handle;
    private final Object turn = new Object();

    Chat(long address) {
        handle = new Handle("chat", address, Native::closeChat);
    }

    /** Adds a picture to the next question. */
    public Chat addPicture(Picture picture) {
        return addPicture(picture, false);
    }

    /** With {@code split}, the model also sees it in parts, for finer detail. */
    public Chat addPicture(Picture picture, boolean split) {
        synchronized (turn) {
            Native.check(handle.use(chat -> Native.addPicture(chat, picture.pixels, picture.width,
                    picture.height, picture.stride, picture.hasAlpha, split)));
        }
        return this;
    }

    public Answer ask(String question) {
        return ask(question, text -> {});
    }

    public Answer ask(String question, Listener listener) {
        return ask(question, new Sampling(), listener);
    }

    public Answer ask(String question, Sampling how, Listener listener) {
        Objects.requireNonNull(listener);
        return asking(question, chat -> {
            StringBuilder text = new StringBuilder();
            Native.Sink sink = bytes -> {
                String piece = new String(bytes, StandardCharsets.UTF_8);
                text.append(piece);
                listener.onText(piece);
                return !handle.isClosed();
            };
            double[] result = new double[Answer.FIELDS];
            Native.check(Native.answer(chat, how.maxTokens, how.temperature, how.topK, how.topP,
                    how.minP, how.repetitionPenalty, how.presencePenalty, how.frequencyPenalty,
                    how.hasSeed, how.seed, sink, result));
            return new Answer(text.toString(), new LinkedHashMap<>(), result);
        });
    }

    /** Answers with one of 2 to 1000 choices, and gives the probability of each. */
    public Answer choose(String question, List<String> choices) {
        String[] names = choices.toArray(new String[0]);
        return asking(question, chat -> {
            StringBuilder joined = new StringBuilder();
            for (String name : names) {
                joined.append(Native.withoutNul(name)).append('\0');
            }
            long[] chosen = new long[1];
            double[] shares = new double[names.length];
            double[] result = new double[Answer.FIELDS];
            Native.check(Native.choose(chat, Native.utf8(joined.toString()), chosen, shares, result));
            Map<String, Double> probabilities = new LinkedHashMap<>();
            for (int i = 0; chosen[0] >= 0 && i < names.length; i++) {
                probabilities.put(names[i], shares[i]);
            }
            return new Answer(chosen[0] < 0 ? "" : names[(int) chosen[0]], probabilities, result);
        });
    }

    /** Ends the answer under way, which is then returned as far as it got. This does not wait. */
    public void cancel() {
        handle.useIfOpen(Native::cancel);
    }

    /** Cancels any answer under way. This does not wait either. */
    @Override
    public void close() {
        cancel();
        handle.close();
    }

    private Answer asking(String question, LongFunction<Answer> answer) {
        synchronized (turn) {
            return handle.use(chat -> {
                try {
                    Native.check(Native.addText(chat, Native.utf8(question)));
                    return answer.apply(chat);
                } finally {
                    Native.discard(chat);
                }
            });
        }
    }
}
