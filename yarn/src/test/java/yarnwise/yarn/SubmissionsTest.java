package yarnwise.yarn;

import static java.util.Arrays.asList;
import static org.junit.Assert.assertEquals;

import java.util.HashSet;
import java.util.Set;
import org.junit.Test;

/** What the plug-in reads from an application's tags. */
public class SubmissionsTest {
  @Test
  public void featuresComeFromEveryTagAndBrokenOnesAreLeftOut() {
    Set<String> tags =
        new HashSet<>(
            asList("yarnwise.features=%44ays:7;%zz:1;lone", "yarnwise.features=mode:a%3bb", "x:1"));

    assertEquals("{Days=7, mode=a;b}", Submissions.features(tags).toString());
  }
}
