package vlmhost;

/** How an answer is sampled. These are the options of {@code vlmhost ask} with the same names. */
public final class Sampling {
    int maxTokens;
    float temperature;
    int topK;
    float topP = 1;
    float minP;
    float repetitionPenalty = 1;
    float presencePenalty;
    float frequencyPenalty;
    boolean hasSeed;
    long seed;

    /** 0 is the model's default, which for most is 256. */
    public Sampling maxTokens(int value) {
        maxTokens = value;
        return this;
    }

    /** 0, the default, is greedy. */
    public Sampling temperature(float value) {
        temperature = value;
        return this;
    }

    /** 0 is off. */
    public Sampling topK(int value) {
        topK = value;
        return this;
    }

    /** 1 is off. */
    public Sampling topP(float value) {
        topP = value;
        return this;
    }

    /** 0 is off. */
    public Sampling minP(float value) {
        minP = value;
        return this;
    }

    /** 1 is off. */
    public Sampling repetitionPenalty(float value) {
        repetitionPenalty = value;
        return this;
    }

    /** 0 is off. */
    public Sampling presencePenalty(float value) {
        presencePenalty = value;
        return this;
    }

    /** 0 is off. */
    public Sampling frequencyPenalty(float value) {
        frequencyPenalty = value;
        return this;
    }

    /** Makes sampling repeatable. */
    public Sampling seed(long value) {
        hasSeed = true;
        seed = value;
        return this;
    }
}
