package yarnwise.lab;

import java.security.PrivilegedExceptionAction;
import java.util.Set;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.protocolrecords.GetNewApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.ClientRMService;
import org.apache.hadoop.yarn.server.resourcemanager.MockRM;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.util.Records;

/** An application to submit, as a client does. MockRM's own helpers for that differ by version. */
public final class MockApp {
  private final ApplicationSubmissionContext context =
      Records.newRecord(ApplicationSubmissionContext.class);
  private String user = "etl";

  MockApp(Set<String> tags) {
    context.setApplicationName("nightly");
    context.setApplicationTags(tags);
    context.setUnmanagedAM(true);
    context.setPriority(Priority.newInstance(0));
    context.setResource(Resource.newInstance(1024, 1));
    context.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
  }

  public MockApp withUser(String name) {
    user = name;
    return this;
  }

  public MockApp withQueue(String queue) {
    context.setQueue(queue);
    return this;
  }

  public MockApp withAppName(String name) {
    context.setApplicationName(name);
    return this;
  }

  public MockApp withAppType(String type) {
    context.setApplicationType(type);
    return this;
  }

  public MockApp withUnmanagedAM(boolean isUnmanaged) {
    context.setUnmanagedAM(isUnmanaged);
    return this;
  }

  RMApp submitTo(MockRM rm) throws Exception {
    ClientRMService service = rm.getClientRMService();
    ApplicationId id =
        service.getNewApplication(GetNewApplicationRequest.newInstance()).getApplicationId();
    context.setApplicationId(id);
    PrivilegedExceptionAction<?> submit =
        () -> service.submitApplication(SubmitApplicationRequest.newInstance(context));
    UserGroupInformation.createUserForTesting(user, new String[] {"users"}).doAs(submit);
    return rm.getRMContext().getRMApps().get(id);
  }
}
