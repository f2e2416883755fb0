/** Says whether the agent was there before it. */
public class Early {
    public static void main(String[] args) {
        System.out.println(Known.hasAgent());
        Service.work();
    }
}
