package vlmhost;

import android.content.Context;
import android.content.res.AssetFileDescriptor;
import android.graphics.Bitmap;
import java.io.IOException;

/** All that needs Android's own classes. The rest runs on any JVM. */
public final class Android {
    private Android() {}

    /** The asset must be stored uncompressed, with {@code noCompress}. */
    public static Model openAsset(Context context, String name, Model.Options options)
            throws IOException {
        try (AssetFileDescriptor asset = context.getAssets().openFd(name)) {
            return Model.open(asset.getParcelFileDescriptor().getFd(), asset.getStartOffset(),
                    asset.getLength(), options);
        }
    }

    public static Chat addPicture(Chat chat, Bitmap bitmap) {
        return addPicture(chat, bitmap, false);
    }

    /** A bitmap of any kind. getPixels converts it to sRGB, and undoes premultiplied alpha. */
    public static Chat addPicture(Chat chat, Bitmap bitmap, boolean split) {
        boolean isOnGpu = bitmap.getConfig() == Bitmap.Config.HARDWARE;
        Bitmap readable = isOnGpu ? bitmap.copy(Bitmap.Config.ARGB_8888, false) : bitmap;
        int width = readable.getWidth();
        int height = readable.getHeight();
        int[] colours = new int[width * height];
        readable.getPixels(colours, 0, width, 0, 0, width, height);
        return chat.addPicture(Picture.argb(colours, width, height), split);
    }
}
