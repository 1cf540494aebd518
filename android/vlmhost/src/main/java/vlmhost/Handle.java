package vlmhost;

import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/** A native object, which is freed once it is closed and no call uses it any more. */
final class Handle {
    private final String name;
    private final long address;
    private final LongConsumer free;
    private int users;
    private boolean closed;

    Handle(String name, long address, LongConsumer free) {
        this.name = name;
        this.address = address;
        this.free = free;
    }

    <T> T use(LongFunction<T> call) {
        if (!acquire()) {
            throw new IllegalStateException("The " + name + " is closed.");
        }
        try {
            return call.apply(address);
        } finally {
            release();
        }
    }

    void useIfOpen(LongConsumer call) {
        if (acquire()) {
            try {
                call.accept(address);
            } finally {
                release();
            }
        }
    }

    synchronized boolean isClosed() {
        return closed;
    }

    synchronized void close() {
        if (acquire()) {
            closed = true;
            release();
        }
    }

    private synchronized boolean acquire() {
        users += closed ? 0 : 1;
        return !closed;
    }

    private synchronized void release() {
        if (--users == 0 && closed) {
            free.accept(address);
        }
    }
}
