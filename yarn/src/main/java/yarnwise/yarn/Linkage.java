package yarnwise.yarn;

import java.io.IOException;
import java.lang.invoke.MethodHandles.Lookup;
import java.lang.invoke.MethodType;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.HashSet;
import java.util.Set;
import java.util.TreeSet;

/**
 * Finds what the plug-in needs and this Hadoop lacks, before any of it is called. It reads the
 * plug-in's own class files and has the JVM resolve each reference to Hadoop, so there is no list
 * to keep up, and a vendor's version string does not matter.
 */
final class Linkage {
  private static final String HADOOP = "org.apache.hadoop.";

  private final Lookup lookup;
  private final ClassLoader loader;
  private final Set<String> missing = new TreeSet<>();

  private Linkage(Lookup lookup) {
    this.lookup = lookup;
    loader = lookup.lookupClass().getClassLoader();
  }

  /**
   * Checks the lookup's class, and every class with this prefix that it uses, however indirectly.
   * Returns a description of each class, method and field that is absent or out of their reach.
   */
  static Set<String> missing(Lookup lookup, String ownPrefix) throws IOException {
    Linkage linkage = new Linkage(lookup);
    Deque<String> unread = new ArrayDeque<>(Collections.singleton(lookup.lookupClass().getName()));
    Set<String> seen = new HashSet<>(unread);
    while (!unread.isEmpty()) {
      ConstantPool pool = new ConstantPool(linkage.loader, unread.remove());
      for (String name : pool.classes()) {
        if (name.startsWith(ownPrefix) && seen.add(name)) {
          unread.add(name);
        } else if (name.startsWith(HADOOP)) {
          linkage.load(name);
        }
      }
      for (ConstantPool.Member member : pool.members()) {
        if (member.owner.startsWith(HADOOP)) {
          linkage.check(member);
        }
      }
    }
    return linkage.missing;
  }

  /** Returns null for a class that is missing. */
  private Class<?> load(String name) {
    try {
      return Class.forName(name, false, loader);
    } catch (ClassNotFoundException | LinkageError absent) {
      missing.add("class " + name);
      return null;
    }
  }

  private void check(ConstantPool.Member member) {
    Class<?> owner = load(member.owner);
    if (owner == null) {
      return;
    }
    if (!member.isField && owner.isInterface() != member.isOfInterface) {
      missing.add((member.isOfInterface ? "interface " : "class ") + member.owner);
      return;
    }
    MethodType type;
    try {
      String descriptor = member.isField ? "()" + member.descriptor : member.descriptor;
      type = MethodType.fromMethodDescriptorString(descriptor, loader);
    } catch (TypeNotPresentException absent) {
      missing.add("class " + absent.typeName());
      return;
    }
    String name = owner.getSimpleName() + "." + member.name;
    try {
      if (member.isField) {
        findField(owner, member.name, type.returnType());
      } else {
        findMethod(owner, member.name, type);
      }
    } catch (ReflectiveOperationException | LinkageError absent) {
      missing.add(member.isField ? "field " + name : "method " + name + type);
    }
  }

  private void findField(Class<?> owner, String name, Class<?> type)
      throws ReflectiveOperationException {
    try {
      lookup.findGetter(owner, name, type);
    } catch (ReflectiveOperationException perhapsStatic) {
      lookup.findStaticGetter(owner, name, type);
    }
  }

  private void findMethod(Class<?> owner, String name, MethodType type)
      throws ReflectiveOperationException {
    if (name.equals("<init>")) {
      lookup.findConstructor(owner, type);
      return;
    }
    try {
      lookup.findVirtual(owner, name, type);
    } catch (ReflectiveOperationException perhapsStatic) {
      lookup.findStatic(owner, name, type);
    }
  }
}
