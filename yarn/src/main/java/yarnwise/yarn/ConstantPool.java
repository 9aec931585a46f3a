package yarnwise.yarn;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;

/** The classes, methods and fields that one class file refers to. */
final class ConstantPool {
  // These are the tags of the entries that Java 8 writes.
  private static final int TEXT = 1;
  private static final int INTEGER = 3;
  private static final int FLOAT = 4;
  private static final int LONG = 5;
  private static final int DOUBLE = 6;
  private static final int CLASS = 7;
  private static final int STRING = 8;
  private static final int FIELD = 9;
  private static final int METHOD = 10;
  private static final int INTERFACE_METHOD = 11;
  private static final int NAME_AND_TYPE = 12;
  private static final int METHOD_HANDLE = 15;
  private static final int METHOD_TYPE = 16;
  private static final int CALL_SITE = 18;

  /** A reference to a method, a constructor or a field. */
  static final class Member {
    String owner;
    String name;
    String descriptor;
    boolean isField;
    boolean isOfInterface;
  }

  private static final class Entry {
    int tag;
    String text;

    /** These are the indexes of other entries. */
    int first;

    int second;
  }

  private final Entry[] entries;

  ConstantPool(ClassLoader loader, String className) throws IOException {
    InputStream file = loader.getResourceAsStream(className.replace('.', '/') + ".class");
    if (file == null) {
      throw new IOException("the class file of " + className + " cannot be found");
    }
    try (DataInputStream in = new DataInputStream(new BufferedInputStream(file))) {
      // The magic number and the version come first.
      in.readLong();
      entries = new Entry[in.readUnsignedShort()];
      for (int at = 1; at < entries.length; at++) {
        entries[at] = read(in);
        // A constant of 8 bytes takes two indexes.
        if (entries[at].tag == LONG || entries[at].tag == DOUBLE) {
          at++;
        }
      }
    }
  }

  List<String> classes() {
    List<String> names = new ArrayList<>();
    for (Entry entry : entries) {
      if (entry != null && entry.tag == CLASS) {
        names.add(className(entry));
      }
    }
    return names;
  }

  List<Member> members() {
    List<Member> members = new ArrayList<>();
    for (Entry entry : entries) {
      if (entry != null && entry.tag >= FIELD && entry.tag <= INTERFACE_METHOD) {
        Entry nameAndType = entries[entry.second];
        Member member = new Member();
        member.owner = className(entries[entry.first]);
        member.name = entries[nameAndType.first].text;
        member.descriptor = entries[nameAndType.second].text;
        member.isField = entry.tag == FIELD;
        member.isOfInterface = entry.tag == INTERFACE_METHOD;
        members.add(member);
      }
    }
    return members;
  }

  private String className(Entry entry) {
    return entries[entry.first].text.replace('/', '.');
  }

  private static Entry read(DataInputStream in) throws IOException {
    Entry entry = new Entry();
    entry.tag = in.readUnsignedByte();
    switch (entry.tag) {
      case TEXT:
        entry.text = in.readUTF();
        break;
      case CLASS:
      case STRING:
      case METHOD_TYPE:
        entry.first = in.readUnsignedShort();
        break;
      case FIELD:
      case METHOD:
      case INTERFACE_METHOD:
      case NAME_AND_TYPE:
      case CALL_SITE:
        entry.first = in.readUnsignedShort();
        entry.second = in.readUnsignedShort();
        break;
      case METHOD_HANDLE:
        in.readByte();
        entry.first = in.readUnsignedShort();
        break;
      case INTEGER:
      case FLOAT:
        in.readInt();
        break;
      case LONG:
      case DOUBLE:
        in.readLong();
        break;
      default:
        throw new IOException("a constant has the unknown tag " + entry.tag);
    }
    return entry;
  }
}
