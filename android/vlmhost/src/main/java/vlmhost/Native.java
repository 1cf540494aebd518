package vlmhost;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;

/**
 * The functions of libvknn_vlm, through its api/jni.cpp.
 *
 * <p>Text crosses as the bytes of real UTF-8, since JNI's own form breaks emoji. A method that can
 * fail returns null, or else the code as one byte and then the message. Its other results go into
 * the arrays at the end of its arguments.
 */
final class Native {
    static {
        System.loadLibrary("vknn_vlm");
    }

    private Native() {}

    interface Sink {
        /** Returns whether the answer is to go on. */
        boolean accept(byte[] text);
    }

    /** Without a path, it maps a part of the descriptor's file. Without a folder, it uses the CPU. */
    static native byte[] openModel(byte[] path, int descriptor, long offset, long size, int threads,
            int context, byte[] gpuFolder, long[] model);

    static native byte[] gpuStatus(long model);

    static native void trim(long model);

    static native void closeModel(long model);

    static native byte[] openChat(long model, byte[] system, long[] chat);

    static native byte[] addText(long chat, byte[] text);

    /** The caller has checked that the pixels are all there. */
    static native byte[] addPicture(long chat, byte[] pixels, int width, int height, int stride,
            boolean hasAlpha, boolean split);

    /** The result gets the fields of vknn_result, in their order. */
    static native byte[] answer(long chat, int maxTokens, float temperature, int topK, float topP,
            float minP, float repetitionPenalty, float presencePenalty, float frequencyPenalty,
            boolean hasSeed, long seed, Sink sink, double[] result);

    /** Each of the names ends with a NUL. */
    static native byte[] choose(long chat, byte[] names, long[] chosen, double[] shares,
            double[] result);

    static native void cancel(long chat);

    static native void discard(long chat);

    static native void closeChat(long chat);

    static void check(byte[] failure) {
        if (failure != null) {
            throw new VlmException(VlmException.Code.values()[failure[0] - 1], messageOf(failure));
        }
    }

    static String messageOf(byte[] failure) {
        return new String(failure, 1, failure.length - 1, StandardCharsets.UTF_8);
    }

    static byte[] utf8(String text) {
        try {
            ByteBuffer encoded = StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap(text));
            byte[] bytes = new byte[encoded.remaining()];
            encoded.get(bytes);
            return bytes;
        } catch (CharacterCodingException error) {
            throw new VlmException(VlmException.Code.BAD_INPUT,
                    "the text has half of a surrogate pair; cut text only between characters");
        }
    }

    /** For what C takes without a size. */
    static String withoutNul(String text) {
        if (text.indexOf('\0') >= 0) {
            throw new VlmException(VlmException.Code.BAD_INPUT,
                    "a path or a choice has a NUL character; leave it out");
        }
        return text;
    }
}
