package yarnwise.yarn;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Map;
import org.apache.hadoop.io.IOUtils;

/**
 * Loads Hadoop and the plug-in afresh, as if a vendor had built Hadoop with its own version string
 * and with some names changed. The plug-in's classes stay as they are.
 */
final class VendorHadoop extends ClassLoader {
  private final String version;

  /** Each new name is as long as the old one, so that a class file needs no other change. */
  private final Map<String, String> renamed;

  VendorHadoop(String version, Map<String, String> renamed) {
    super(VendorHadoop.class.getClassLoader());
    this.version = version;
    this.renamed = renamed;
  }

  @Override
  public InputStream getResourceAsStream(String name) {
    return name.endsWith("-version-info.properties")
        ? new ByteArrayInputStream(("version=" + version).getBytes(ISO_8859_1))
        : super.getResourceAsStream(name);
  }

  @Override
  protected synchronized Class<?> loadClass(String name, boolean resolves)
      throws ClassNotFoundException {
    if (!name.matches("org\\.apache\\.hadoop\\.(?!thirdparty).*|yarnwise\\.(yarn|lab)\\..*")) {
      return super.loadClass(name, resolves);
    }
    Class<?> loaded = findLoadedClass(name);
    if (loaded != null) {
      return loaded;
    }
    String original = name;
    for (Map.Entry<String, String> change : renamed.entrySet()) {
      if (name.endsWith(change.getKey())) {
        throw new ClassNotFoundException(name);
      }
      original = original.replace(change.getValue(), change.getKey());
    }
    String code = read(original);
    if (name.startsWith("org.") && !name.contains("Yarnwise")) {
      for (Map.Entry<String, String> change : renamed.entrySet()) {
        code = code.replace(change.getKey(), change.getValue());
      }
    }
    // Java 8 leaves this to the loader.
    String home = name.substring(0, name.lastIndexOf('.'));
    if (getPackage(home) == null) {
      definePackage(home, null, null, null, null, null, null, null);
    }
    return defineClass(name, code.getBytes(ISO_8859_1), 0, code.length());
  }

  private String read(String className) throws ClassNotFoundException {
    InputStream file = getResourceAsStream(className.replace('.', '/') + ".class");
    if (file == null) {
      throw new ClassNotFoundException(className);
    }
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try {
      IOUtils.copyBytes(file, bytes, 8192, true);
    } catch (IOException fault) {
      throw new ClassNotFoundException(className, fault);
    }
    return new String(bytes.toByteArray(), ISO_8859_1);
  }
}
