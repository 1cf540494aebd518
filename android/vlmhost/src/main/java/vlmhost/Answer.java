package vlmhost;

import java.util.Collections;
import java.util.Map;

/** An answer that has ended. */
public final class Answer {
    /** CUT is at the limit of tokens, or of the context. */
    public enum Finish { STOPPED, CUT, CANCELLED }

    static final int FIELDS = 14; // of vknn_result

    private final String text;
    private final Map<String, Double> probabilities;
    private final double[] result;

    Answer(String text, Map<String, Double> probabilities, double[] result) {
        this.text = text;
        this.probabilities = Collections.unmodifiableMap(probabilities);
        this.result = result;
    }

    public String getText() {
        return text;
    }

    /** Of each choice. They sum to 1, however poorly all of them fit. Empty without choices. */
    public Map<String, Double> getProbabilities() {
        return probabilities;
    }

    public Finish getFinish() {
        return Finish.values()[(int) result[0]];
    }

    public int getPromptTokens() {
        return (int) result[1];
    }

    /** Those of the prompt's that were not computed again. */
    public int getCachedTokens() {
        return (int) result[2];
    }

    public int getAnswerTokens() {
        return (int) result[3];
    }

    /** How many of the oldest turns had to leave a full context. */
    public int getDroppedTurns() {
        return (int) result[4];
    }

    public boolean isVisionOnGpu() {
        return result[5] != 0;
    }

    public boolean isDecoderOnGpu() {
        return result[6] != 0;
    }

    /** Of the model, for the first answer after it was opened or trimmed. */
    public double getLoadMs() {
        return result[7];
    }

    public double getPreprocessMs() {
        return result[8];
    }

    public double getVisionMs() {
        return result[9];
    }

    public double getPrefillMs() {
        return result[10];
    }

    /** With preprocessing, and without loading. */
    public double getFirstTokenMs() {
        return result[11];
    }

    public double getTokensPerSecond() {
        return result[12];
    }

    public double getTotalMs() {
        return result[13];
    }

    @Override
    public String toString() {
        return text;
    }
}
