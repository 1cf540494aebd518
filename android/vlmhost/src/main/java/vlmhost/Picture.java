package vlmhost;

import java.nio.ByteBuffer;
import java.nio.IntBuffer;

/** Upright sRGB pixels, with 8 bits a channel. They are read when a chat adds the picture. */
public final class Picture {
    final byte[] pixels;
    final int width;
    final int height;
    final int stride;
    final boolean hasAlpha;

    private Picture(byte[] pixels, int width, int height, int stride, boolean hasAlpha) {
        long row = (hasAlpha ? 4L : 3L) * width;
        if (width < 1 || height < 1 || stride < row || (height - 1L) * stride + row > pixels.length) {
            throw new IllegalArgumentException(pixels.length + " bytes do not hold " + width + " x "
                    + height + " pixels with a stride of " + stride + ".");
        }
        this.pixels = pixels;
        this.width = width;
        this.height = height;
        this.stride = stride;
        this.hasAlpha = hasAlpha;
    }

    /** The stride is the bytes from one row to the next. */
    public static Picture rgb(byte[] pixels, int width, int height, int stride) {
        return new Picture(pixels, width, height, stride, false);
    }

    /** The colours are not premultiplied. */
    public static Picture rgba(byte[] pixels, int width, int height, int stride) {
        return new Picture(pixels, width, height, stride, true);
    }

    /** From colours as Bitmap.getPixels gives them. */
    public static Picture argb(int[] colours, int width, int height) {
        byte[] pixels = new byte[Math.multiplyExact(colours.length, 4)];
        IntBuffer out = ByteBuffer.wrap(pixels).asIntBuffer();
        for (int colour : colours) {
            out.put(Integer.rotateLeft(colour, 8));
        }
        return rgba(pixels, width, height, 4 * width);
    }
}
