import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.*;

/** Replaces the file `offsets` with 1, 2 and 3, and waits for its input to end. */
public class Save {
    public static void main(String[] arguments) throws Exception {
        Files.delete(Files.createTempFile("scratch", null));
        for (int number = 1; number <= 3; number++) {
            Path temporary = Files.createTempFile(Path.of("."), "offsets", null);
            try (FileChannel file = FileChannel.open(temporary, StandardOpenOption.WRITE)) {
                ByteBuffer text = ByteBuffer.wrap(("offset " + number).getBytes());
                while (text.hasRemaining()) {
                    file.write(text);
                }
                file.force(true);
            }
            Files.move(temporary, Path.of("offsets"), StandardCopyOption.ATOMIC_MOVE);
        }
        System.in.read();
    }
}
