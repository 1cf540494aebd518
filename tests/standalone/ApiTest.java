import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import vlmhost.Answer;
import vlmhost.Chat;
import vlmhost.Model;
import vlmhost.Picture;
import vlmhost.Sampling;
import vlmhost.VlmException;

/** ApiTest MODEL RGB_FILE WIDTH HEIGHT. It prints two answers, for the host to compare with its own. */
final class ApiTest {
    private static final String QUESTION = "What is this? \uD83D\uDC08";
    private static final String ECHO = "Repeat this exactly: \uD83D\uDE00 caf\u00E9 \u732B";
    private static final String STORY = "Tell me a long story.";

    public static void main(String[] arguments) throws Exception {
        File file = new File(arguments[0]);
        byte[] rgb = Files.readAllBytes(Path.of(arguments[1]));
        int width = Integer.parseInt(arguments[2]);
        int height = Integer.parseInt(arguments[3]);
        int[] colours = new int[width * height];
        for (int i = 0; i < rgb.length; i++) {
            colours[i / 3] |= 0xFF000000 | (rgb[i] & 0xFF) << (16 - 8 * (i % 3));
        }
        try (Model model = Model.open(file)) {
            streaming(model, Picture.argb(colours, width, height));
            choosing(model, Picture.rgb(rgb, width, height, 3 * width));
            cancelling(model);
            twoThreads(model);
            refusals(model);
        }
        afterClose(file);
        flatMemory(file);
    }

    private static Sampling upTo(int tokens) {
        return new Sampling().maxTokens(tokens);
    }

    private static void streaming(Model model, Picture cat) {
        try (Chat chat = model.newChat().addPicture(cat)) {
            for (String question : List.of(QUESTION, ECHO)) {
                List<String> pieces = new ArrayList<>();
                Answer answer = chat.ask(question, upTo(24), pieces::add);
                assert pieces.size() > 1 && String.join("", pieces).equals(answer.getText());
                assert answer.getTokensPerSecond() > 0 && answer.getTotalMs() > answer.getFirstTokenMs();
                assert (answer.getVisionMs() > 10) == question.equals(QUESTION);
                String line = answer.getPromptTokens() + " " + answer + "\0";
                System.out.writeBytes(line.getBytes(StandardCharsets.UTF_8));
                model.trim();
            }
        }
        System.out.flush();
    }

    private static void choosing(Model model, Picture cat) {
        try (Chat chat = model.newChat("Answer briefly.").addPicture(cat)) {
            Answer answer = chat.choose("Which animal is it?", List.of("dog", "cat", "\uD83D\uDC0E"));
            assert answer.getText().equals("cat") && answer.getProbabilities().get("cat") > 0.5;
            assert answer.getProbabilities().containsKey("\uD83D\uDC0E");
        }
    }

    private static void cancelling(Model model) throws Exception {
        for (boolean closes : new boolean[] {false, true}) {
            try (Chat chat = model.newChat()) {
                CountDownLatch begun = new CountDownLatch(1);
                CompletableFuture<Void> ended = new CompletableFuture<>();
                CompletableFuture<Answer> answer = CompletableFuture.supplyAsync(() -> chat.ask(STORY, text -> {
                    begun.countDown();
                    ended.join();
                }));
                begun.await();
                (closes ? (Runnable) chat::close : (Runnable) chat::cancel).run();
                ended.complete(null);
                assert answer.get().getFinish() == Answer.Finish.CANCELLED;
                assert answer.get().getAnswerTokens() == 1;
            }
        }
        try (Chat chat = model.newChat()) {
            expect(ArithmeticException.class, () -> chat.ask(STORY, text -> {
                throw new ArithmeticException();
            }));
            assert chat.ask(STORY, upTo(3), text -> {}).getFinish() == Answer.Finish.CUT;
        }
    }

    private static String story(Model model, long seed) {
        try (Chat chat = model.newChat()) {
            return chat.ask(STORY, upTo(16).temperature(1).topP(0.9f).seed(seed), text -> {}).getText();
        }
    }

    private static void twoThreads(Model model) throws Exception {
        CompletableFuture<String> other = CompletableFuture.supplyAsync(() -> story(model, 1));
        String own = story(model, 2);
        assert other.get().equals(story(model, 1)) && own.equals(story(model, 2));
        assert !own.equals(other.get());
    }

    private static void refusals(Model model) {
        VlmException missing = expect(VlmException.class, () -> Model.open(new File("missing.gguf")));
        assert missing.getCode() == VlmException.Code.BAD_MODEL;
        assert missing.getMessage().startsWith("cannot use missing.gguf");
        expect(VlmException.class, () -> Model.open(-1, 0, 9, new Model.Options()));
        expect(IllegalArgumentException.class, () -> Picture.rgba(new byte[15], 2, 2, 8));
        assert model.getGpuProblem() == null;
        try (Chat chat = model.newChat()) {
            expect(VlmException.class, () -> chat.ask("\uD83D"));
            expect(VlmException.class, () -> chat.choose("?", List.of("a\0b", "c")));
            expect(VlmException.class, () -> chat.choose("?", List.of()));
            assert expect(VlmException.class, () -> chat.ask("a ".repeat(9000))).getCode()
                    == VlmException.Code.TOO_LONG;
            assert chat.ask("Hi", upTo(1), text -> {}).getPromptTokens() < 20;
        }
    }

    private static void afterClose(File file) {
        Model model = Model.open(file, new Model.Options().threads(1).context(64));
        Chat chat = model.newChat();
        model.close();
        model.close();
        model.trim();
        expect(IllegalStateException.class, model::newChat);
        assert chat.ask(STORY, text -> chat.close()).getFinish() == Answer.Finish.CANCELLED;
        chat.close();
        chat.cancel();
        expect(IllegalStateException.class, () -> chat.ask("Hi"));
    }

    private static void flatMemory(File file) throws Exception {
        long[] before = {};
        for (int round = -20; round < 200; round++) {
            before = round == 0 ? usage() : before;
            try (Model model = Model.open(file); Chat chat = model.newChat()) {
                if (round % 5 == 0) {
                    chat.ask("Hi", upTo(1), text -> {});
                }
            }
        }
        long[] after = usage();
        assert after[0] - before[0] < 10_000 : "grew by " + (after[0] - before[0]) + " kB";
        assert after[1] - before[1] < 5 && after[2] <= before[2];
    }

    /** Resident kilobytes, threads and open files. */
    private static long[] usage() throws Exception {
        String status = Files.readString(Path.of("/proc/self/status"));
        long resident = Long.parseLong(status.split("VmRSS:\\s+")[1].split(" ")[0]);
        return new long[] {resident, new File("/proc/self/task").list().length, new File("/proc/self/fd").list().length};
    }

    private static <T extends Throwable> T expect(Class<T> kind, Runnable call) {
        try {
            call.run();
        } catch (RuntimeException thrown) {
            return kind.cast(thrown);
        }
        throw new AssertionError("no " + kind);
    }
}
