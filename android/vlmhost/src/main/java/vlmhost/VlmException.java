package vlmhost;

/** A failure of the library. Its message gives the cause and a remedy. */
public final class VlmException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** As vknn_code, after VKNN_OK. */
    public enum Code { BAD_INPUT, TOO_LONG, BAD_MODEL, BACKEND_FAILED, OUT_OF_MEMORY, INTERNAL }

    private final Code code;

    VlmException(Code code, String message) {
        super(message);
        this.code = code;
    }

    public Code getCode() {
        return code;
    }
}
