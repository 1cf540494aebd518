package vlmhost;

import java.io.File;

/** A model file from {@code vlmhost convert}. Any thread may use it, and its chats take turns. */
public final class Model implements AutoCloseable {
    /** How a model is opened. By default it runs on the CPU. */
    public static final class Options {
        private int threads;
        private int context;
        private File gpuFolder;

        /** By default, one for each fast core. */
        public Options threads(int count) {
            threads = count;
            return this;
        }

        /** By default the model's limit, at most 8192. */
        public Options context(int tokens) {
            context = tokens;
            return this;
        }

        /**
         * Uses the GPU for each stage at which a self-test finds it right and faster. The folder
         * must exist. It keeps the verdict, and that the driver crashed, so it should not be a cache.
         */
        public Options gpu(File folder) {
            gpuFolder = folder;
            return this;
        }
    }

    private final Handle handle;

    private Model(byte[] path, int descriptor, long offset, long size, Options options) {
        long[] address = new long[1];
        Native.check(Native.openModel(path, descriptor, offset, size, options.threads,
                options.context, options.gpuFolder == null ? null : pathOf(options.gpuFolder),
                address));
        handle = new Handle("model", address[0], Native::closeModel);
    }

    public static Model open(File file) {
        return open(file, new Options());
    }

    public static Model open(File file, Options options) {
        return new Model(pathOf(file), -1, 0, 0, options);
    }

    /** Opens a part of a file. The descriptor can be closed afterwards. */
    public static Model open(int descriptor, long offset, long size, Options options) {
        return new Model(null, descriptor, offset, size, options);
    }

    public Chat newChat() {
        return newChat("");
    }

    public Chat newChat(String systemPrompt) {
        long[] address = new long[1];
        Native.check(handle.use(model -> Native.openChat(model, Native.utf8(systemPrompt), address)));
        return new Chat(address[0]);
    }

    /** Why the CPU has taken over from the GPU, or null. */
    public String getGpuProblem() {
        byte[] failure = handle.use(Native::gpuStatus);
        return failure == null ? null : Native.messageOf(failure);
    }

    /** Gives back memory without waiting, as for onTrimMemory. Chats go on, after a longer prefill. */
    public void trim() {
        handle.useIfOpen(Native::trim);
    }

    /** Its chats stay usable, and the memory is freed with the last of them. */
    @Override
    public void close() {
        handle.close();
    }

    private static byte[] pathOf(File file) {
        return Native.utf8(Native.withoutNul(file.getPath()));
    }
}
